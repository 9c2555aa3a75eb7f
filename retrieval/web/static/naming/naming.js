// "Name this place by one key": a place's pictures, and a key and a button for each name.
// An answer is taken only for a place whose picture has been on screen long enough to have been seen.
import { h } from "../core/dom.js";
import { keyLabel, pressedAt } from "../core/input.js";
import { button, kbd, swatch } from "../core/parts.js";
import { Resource } from "../core/requests.js";
import { redraw, say, state } from "../core/state.js";
import { ANOTHER_PLANT, askName } from "../dialogs/name.js";
import { WIDTHS, loadAhead, placeViews } from "./place_views.js";

// Nobody reacts to a new picture in less than this, so a quicker key was meant for the one before.
const REACTION = 250;

/** Whether the middle of a view, where its cross is, has not been scrolled away. */
function isInSight(image) {
  const view = image.closest("svg").getBoundingClientRect();
  const screen = image.closest("main").getBoundingClientRect();
  const middle = (view.top + view.bottom) / 2;
  return middle > screen.top && middle < screen.bottom;
}

export class Naming {
  /** The names, with the keys and colours that the project gives them. List it among the screen's resources. */
  names = new Resource(() => "name-keys");
  #options;
  #picture = null; // the one on screen: its image, its place's id, when it was first painted, and whether it failed
  #width = 0;

  /**
   * `places()` gives the places to name, the one to show first. Each has an `id`, its photo's `photo`, `key`, `turn`,
   * `width` and `height`, and an `x` and a `y`.
   * `onAnswer(place, { name, background })` is told the place that was on screen. An empty name is "can't tell".
   * `whenGone(place)` draws what is offered in place of a photo that is out of reach.
   */
  constructor(options) {
    this.#options = options;
  }

  get #place() {
    return this.#options.places()[0];
  }

  /** The picture that is on screen, if it is that of the place to name. */
  get #pictureOfPlace() {
    const isOfPlace = this.#picture?.image.isConnected && this.#picture.id === this.#place?.id;
    return isOfPlace && !state.offline ? this.#picture : null;
  }

  /** It is Infinity while there is no picture to answer for. */
  get #shownAt() {
    return this.#pictureOfPlace?.shownAt ?? Infinity;
  }

  /** The place that the key or click which is being handled was meant for, if that is beyond doubt. */
  #placeSeen() {
    if (pressedAt() - this.#shownAt >= REACTION && isInSight(this.#picture.image)) return this.#place;
    if (this.#place && !state.offline) say("You could not have seen the picture for that answer, so it was not taken.");
    return null;
  }

  #answer({ name, background = false }) {
    const place = this.#placeSeen();
    if (place) this.#options.onAnswer(place, { name, background });
  }

  async #answerByTyping() {
    const place = this.#placeSeen();
    const chosen = place && (await askName("What is at the cross?", { backgrounds: true }));
    if (!chosen) return;
    this.#options.onAnswer(place, { name: chosen.means ?? chosen.name, background: chosen.source === "background" });
  }

  #widen(step) {
    this.#width = Math.min(Math.max(this.#width + step, 0), WIDTHS.length - 1);
    redraw();
  }

  #otherAnswers() {
    return {
      n: ["Any other name", () => this.#answerByTyping()],
      ".": [ANOTHER_PLANT, () => this.#answer({ name: ANOTHER_PLANT })],
      "-": ["Can't tell", () => this.#answer({ name: "" })],
    };
  }

  keys() {
    const named = (this.names.last ?? []).filter(({ key }) => key);
    return {
      ...Object.fromEntries(named.map((answer) => [answer.key, [answer.name, () => this.#answer(answer)]])),
      ...this.#otherAnswers(),
      ArrowUp: ["Wider view", () => this.#widen(1)],
      ArrowDown: ["Closer view", () => this.#widen(-1)],
    };
  }

  /** A picture counts from the frame that paints it, and only while it is the one on screen. */
  #watch(place, image) {
    const picture = { image, id: place.id, shownAt: Infinity, isGone: false };
    this.#picture = picture;
    image.addEventListener("load", () =>
      requestAnimationFrame(() => {
        picture.shownAt = performance.now();
        loadAhead(this.#options.places().slice(1));
        setTimeout(redraw, REACTION + 1);
        redraw();
      }),
    );
    image.addEventListener("error", () => {
      picture.isGone = true;
      redraw();
    });
  }

  /** The place's pictures. It is null when there is no place, and the screen then shows something of its own. */
  pictures() {
    const place = this.#place;
    if (!place) return null;
    if (state.offline) return h("#spots.waiting", "No answer is taken while the server is away.");
    const isGone = this.#pictureOfPlace?.isGone;
    return h(
      "#spots",
      {
        key: place.id,
        class: isGone && "gone",
        "data-point": place.id,
        "data-photo": place.photo,
        "data-place": `${place.x},${place.y}`,
        "aria-busy": performance.now() - this.#shownAt < REACTION,
      },
      placeViews(place, this.#width, (image) => this.#watch(place, image)),
      h(
        ".widths",
        button("#closer.small.repeats", ["Closer ", kbd("↓")], () => this.#widen(-1), { disabled: !this.#width }),
        button("#wider.small.repeats", ["Wider ", kbd("↑")], () => this.#widen(1), {
          disabled: this.#width === WIDTHS.length - 1,
        }),
      ),
      h("p.keys-paused.caution", "Your keys go to the field that you are in. Press Esc, or click the picture."),
      isGone && h(".stage-note", this.#options.whenGone(place)),
    );
  }

  buttons() {
    const disabled = !this.#place || Boolean(state.offline);
    const nameButton = (answer) =>
      button(
        "",
        [answer.key && kbd(keyLabel(answer.key)), swatch(answer.colour), h("span.name", answer.name)],
        () => this.#answer(answer),
        { key: answer.name, disabled },
      );
    const otherButton = ([key, [label, action]]) =>
      button("", [kbd(keyLabel(key)), h("span.name", label)], action, { disabled });
    return h("#answers", Object.entries(this.#otherAnswers()).map(otherButton), this.names.last?.map(nameButton));
  }
}
