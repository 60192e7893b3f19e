// Draws the page that the address asks for.

import { isOnline, outage, saved } from "flow/core/api.js";
import { draw, h } from "flow/core/dom.js";
import { hearKey } from "flow/core/keyboard.js";
import { failure, listen, version } from "flow/core/news.js";
import { address, place } from "flow/core/place.js";
import { redraw, startDrawing } from "flow/core/redraw.js";
import { forgetHidden } from "flow/core/steady.js";
import { forgetUnused, use } from "flow/core/store.js";
import { closeDialog, dialog } from "flow/dialog.js";
import { inbox, inboxAddress } from "flow/inbox.js";
import { message } from "flow/parts.js";
import { runPage } from "flow/run/run.js";
import { startForm } from "flow/start.js";
import { moment } from "flow/words.js";

const root = /** @type {HTMLElement} */ (document.getElementById("page"));

function paint() {
  const here = place();
  const id = here.run ?? saved?.id;
  const waiting = (!saved && use("waiting", {}, version("any run")).data) || [];
  const projects = () => use("projects", {}, version("nothing")).data ?? [];
  const { title, content } = id
    ? runPage(here.project, id)
    : { title: "flow", content: "new" in here ? startForm(projects()) : inbox(waiting, projects()) };

  const counted = waiting.length > 0 && isOnline() ? `(${waiting.length}) ${title}` : title;
  if (document.title !== counted) document.title = counted;
  draw(root, [topBar(waiting.length), content, dialog()].flat());
  forgetUnused();
  forgetHidden();
}

/** @param {number} waiting */
function topBar(waiting) {
  const trouble = outage || (failure && `This page only changes when you come back to it: ${failure}`);
  const links = [
    h("a.inbox", { href: inboxAddress() }, "Inbox", waiting > 0 && h("span.badge", waiting)),
    h("a.button", { href: address({ new: "", in: place().project ?? place().in }) }, "New run"),
  ];
  return [
    h(
      "header.top",
      h("a.brand", { href: "#" }, "flow"),
      saved && h("span.faint.copy", `This is a copy, saved on ${moment(saved.saved_at)}.`),
      isOnline() && links,
    ),
    trouble && h("p.outage", { role: "alert" }, message(trouble)),
  ];
}

addEventListener("hashchange", closeDialog);
addEventListener("keydown", hearKey);
// A diff that was held still while someone typed in it may now be updated.
addEventListener("focusout", () => setTimeout(redraw));
if (!saved) listen();
startDrawing(paint);
