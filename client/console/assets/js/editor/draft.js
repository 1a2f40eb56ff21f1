// The pipeline being edited. The forms change `file` and the YAML view changes `source`; the server
// works out the other, and what is wrong with it.

import { post } from "../api.js";
import { debounce } from "../live.js";
import { MOST_SHOWN } from "./content.js";

export const isMap = (value) => value?.constructor === Object;

export class Draft {
  file = null;
  /** The answer of /check. */
  checked = { problems: [], warnings: [], steps: [], next_slots: [] };
  /** Why the latest edit could not be checked. */
  error = null;
  isChanged = false;
  onChecked = () => {};

  /** The text that the author last wrote, whose comments the forms keep. */
  #written;
  #formsAreAhead = false;
  #edits = 0;
  #checkedEdits = -1;
  #checking = Promise.resolve();
  #checkSoon = debounce(250, () => this.settle());

  constructor({ bundle, params }) {
    this.source = bundle.source;
    this.#written = bundle.source;
    this.origin = bundle.origin;
    this.files = new Map(Object.entries(bundle.files));
    /** Values that were given with `apply`, over the file's defaults. */
    this.params = params;
  }

  /** Whether the file is whole enough for the forms to show. */
  get fitsForms() {
    const steps = this.file?.steps ?? [];
    return isMap(this.file) && Array.isArray(steps) && steps.every(isMap);
  }

  get steps() {
    return (this.fitsForms && this.file.steps) || [];
  }

  setFile(file) {
    // A new top-level key reads better above the steps than below them.
    const { steps, ...others } = file;
    this.file = Object.keys(this.file).at(-1) === "steps" ? { ...others, steps } : file;
    this.#formsAreAhead = true;
    this.touch();
  }

  setSource(source) {
    this.source = source;
    this.#written = source;
    this.#formsAreAhead = false;
    this.touch();
  }

  /** Call it after changing `files` or `params`. */
  touch() {
    this.isChanged = true;
    this.#edits += 1;
    this.#checkSoon();
  }

  /** Resolves once every edit so far has been checked, or `error` says why not. */
  settle() {
    this.#checking = this.#checking.then(async () => {
      this.error = null;
      try {
        while (this.#checkedEdits !== this.#edits) await this.#check();
      } catch (error) {
        this.error = error;
      }
      this.onChecked();
    });
    return this.#checking;
  }

  async #check() {
    const [edits, formsAreAhead] = [this.#edits, this.#formsAreAhead];
    if (formsAreAhead) {
      const { source } = await post("/yaml", { file: this.file, source: this.#written });
      if (edits !== this.#edits) return;
      this.source = source;
    }
    // A check only needs to know that a large file is there.
    const { bundle, params } = this.version((content) => (content.length > MOST_SHOWN ? "" : content));
    const checked = await post("/check", { bundle, params }, { exact: true });
    if (edits !== this.#edits) return;
    [this.checked, this.#checkedEdits] = [checked, edits];
    if (!formsAreAhead) this.file = checked.file;
  }

  /** As the API takes and gives a version. */
  version(abridge = (content) => content) {
    const files = Object.fromEntries([...this.files].map(([path, content]) => [path, abridge(content)]));
    return { bundle: { source: this.source, origin: this.origin, files }, params: this.params };
  }
}
