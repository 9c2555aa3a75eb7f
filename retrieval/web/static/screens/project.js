// The Project tab: the set-up, or once there is a survey, how that stands.
import { h } from "../core/dom.js";
import { state } from "../core/state.js";
import { details, gaps } from "../project/details.js";
import { isBeingSetUp, setUpView } from "../project/set_up.js";
import { standing } from "../project/standing.js";

export const resources = [details, gaps];

export function view() {
  if (!details.last || !gaps.last) return h("main.page");
  const title = state.status.survey ? state.status.name : "Set up a season";
  return h(
    "main.page",
    h(
      ".column",
      h(".title", h("h2", title), h("span.hint.path", details.last.folder)),
      isBeingSetUp() ? setUpView() : standing(),
    ),
  );
}
