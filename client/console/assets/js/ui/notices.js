// Errors, notes and passing messages.

import { fill, h } from "../dom.js";
import { capital } from "../format.js";

const outage = h("div");
const toasts = h("div.stack");
export const noticeArea = h("div.notices", { role: "status" }, outage, toasts);

/** The API's messages put names and commands in backticks. */
export function prose(text) {
  const parts = text.split("`");
  return parts.length % 2 ? parts.map((part, at) => (at % 2 ? h("code", part) : part)) : text;
}

/** Only an application's page becomes a link, since a hint may also quote what a user wrote. */
const APPLICATION_PAGE = /(?<= page is )(https?:\/\/[^\s`,]+\/application_\d+_\d+[\w/]*)/;

export const outsideLink = (href, ...content) => h("a", { href, target: "_blank", rel: "noreferrer" }, content, " ↗");

const withLinks = (hint) =>
  hint.split(APPLICATION_PAGE).map((part, at) => (at % 2 ? outsideLink(part, part) : prose(part)));

export function errorBox({ message, hint, details }, ...more) {
  return h(
    "div.notice.bad",
    { role: "alert" },
    h("strong", prose(capital(message))),
    details && h("pre", { tabindex: 0 }, details.trimEnd()),
    hint && h("p", withLinks(capital(hint))),
    more,
  );
}

export const note = (...content) => h("div.notice", h("p", content));
export const warning = (...content) => h("div.notice.warn", h("p", content));

export function toast(content) {
  const isText = typeof content === "string";
  const element = isText ? note(content) : content;
  toasts.append(element);
  setTimeout(() => element.remove(), isText ? 4000 : 12_000);
}

let outageOwner;

/** Says that what `signal` belongs to has stopped updating; with no error, that it has resumed. */
export function showOutage(signal, error) {
  if (error && !signal.aborted) {
    if (outageOwner !== signal) signal.addEventListener("abort", () => showOutage(signal, null));
    outageOwner = signal;
    fill(outage, warning("This page is not updating: ", prose(error.message), ". Trying again…"));
  } else if (outageOwner === signal) {
    outageOwner = null;
    fill(outage);
  }
}
