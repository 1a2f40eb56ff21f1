// Reads the pipeline file's JSON Schema, from which every form is made.

/**
 * Gives `{ form, help, … }`, where `form` is one of: text, number, scalar, flag, any; choice, with
 * `options`; list or map, with `item`; variant, with `variants`; record, with `members`.
 *
 * A record also has `first`, the keys that are not under "More options", and `main`, the key that its
 * text form stands for. A step has `kinds`.
 */
export function describe(schema, definitions, outer = {}) {
  const about = {
    ...outer,
    help: outer.help ?? (outer.name ? undefined : schema.description),
    default: outer.default ?? schema.default,
  };
  const inner = (child) => () => describe(child, definitions);
  if (schema.$ref) {
    const name = schema.$ref.split("/").at(-1);
    return describe(definitions[name], definitions, { ...about, name });
  }
  // Either an optional value, or a list that may be written as its only item.
  if (schema.anyOf) return describe(schema.anyOf[0], definitions, about);
  if (schema.oneOf?.every((one) => one.properties)) {
    const variant = ({ properties, description }) => {
      const [[name, content]] = Object.entries(properties);
      return [name, { help: description, shape: inner(content) }];
    };
    return { ...about, form: "variant", variants: Object.fromEntries(schema.oneOf.map(variant)) };
  }
  const options = schema.enum ?? schema.oneOf?.flatMap((one) => one.enum ?? one.const);
  if (options) return { ...about, form: "choice", options: options.filter((option) => option !== null) };
  if (schema.properties) {
    const members = Object.fromEntries(Object.entries(schema.properties).map(([name, child]) => [name, inner(child)]));
    return {
      ...about,
      form: "record",
      members,
      first: schema["x-first"] ?? Object.keys(members),
      main: schema["x-main"],
      kinds: schema["x-kinds"],
      required: schema.required ?? [],
    };
  }
  const types = [schema.type ?? []].flat().filter((type) => type !== "null");
  if (types[0] === "array") return { ...about, form: "list", item: inner(schema.items) };
  if (types[0] === "object") return { ...about, form: "map", item: inner(schema.additionalProperties ?? true) };
  const form = types.length > 1 ? "scalar" : { string: "text", integer: "number", boolean: "flag" }[types[0]];
  return { ...about, form: form ?? "any", example: schema.examples?.[1] };
}
