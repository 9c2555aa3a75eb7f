// "Name this place by one key": a place's pictures, and a key and a button for each name.
// An answer is taken only for a place whose picture has been on screen long enough to have been seen.
import { h } from "../core/dom.js";
import { keyLabel, pressedAt } from "../core/input.js";
import { button, kbd, swatch } from "../core/parts.js";
import { Resource } from "../core/requests.js";
import { address, redraw, say, state } from "../core/state.js";
import { indexVersion } from "../core/survey.js";
import { ANOTHER_PLANT, askName } from "../dialogs/name.js";
import { WIDTHS, loadAhead, placeViews, picturesOf } from "./place_views.js";

// Nobody reacts to a new picture in less than this, so a quicker key was meant for the one before.
const REACTION = 250;
const PLACES_AHEAD = 8;

/** Whether the middle of a view, where its cross is, has not been scrolled away. */
function isInSight(image) {
  const view = image.closest("svg").getBoundingClientRect();
  const screen = image.closest("main").getBoundingClientRect();
  const middle = (view.top + view.bottom) / 2;
  return middle > screen.top && middle < screen.bottom;
}

export class Naming {
  /** The names, with the keys and colours that the project gives them. List it among the screen's resources. */
  names = new Resource(() => "name-keys", { version: () => `${state.status.decisions} ${indexVersion()}` });
  #options;
  #picture = null; // the one on screen: its image, its place's id, when it was first painted, and whether it failed
  #width;
  #skippedPhotos = new Set(); // they are out of reach
  #refusal = "";

  /**
   * `places()` gives the places to name, the one to show first. Each has an `id`, its photo's `photo`, `key`, `turn`,
   * `width` and `height`, and an `x` and a `y`. It may have a `box`, and a `guess` that a typed name starts from.
   * `onAnswer(place, { name, background })` is told the place that was on screen. An empty name is "can't tell".
   * `onClick(place, x, y)` is told of a click on a pixel of the photo, and may give the place a `cross` there.
   * `noun` is what the screen calls its places. `moreAnswers` is a table of keys that get buttons too.
   * `width` is the number of the wider view to start with.
   */
  constructor(options) {
    this.#options = options;
    this.#width = options.width ?? 0;
  }

  get skippedCount() {
    return this.#skippedPhotos.size;
  }

  isSkipped({ photo }) {
    return this.#skippedPhotos.has(photo);
  }

  /** For when the screen is left. */
  reset() {
    this.#refusal = "";
    this.#skippedPhotos.clear();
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

  /** Gives `onAnswer` this answer for the place on screen, if that can have been seen. */
  answer(answer) {
    const place = this.#placeSeen();
    if (place) this.#options.onAnswer(place, answer);
  }

  #answerWith({ name, background }) {
    this.answer({ name, background });
  }

  /** The dialog opens however early it is asked for, or the letters of the name would be taken for answers. */
  async #answerByTyping() {
    const place = this.#place;
    if (!place || state.offline) return;
    const chosen = await askName("What is at the cross?", { backgrounds: true, likely: [place.guess].filter(Boolean) });
    if (chosen && this.#place?.id === place.id)
      this.answer({ name: chosen.means ?? chosen.name, background: chosen.source === "background" });
  }

  #widen(step) {
    this.#width = Math.min(Math.max(this.#width + step, 0), WIDTHS.length - 1);
    redraw();
  }

  #otherAnswers() {
    return {
      n: ["Any other name", () => this.#answerByTyping()],
      ...this.#options.moreAnswers,
      ".": [ANOTHER_PLANT, () => this.answer({ name: ANOTHER_PLANT })],
      "-": ["Can't tell", () => this.answer({ name: "" })],
    };
  }

  keys() {
    const named = (this.names.last ?? []).filter(({ key }) => key);
    return {
      ...Object.fromEntries(named.map((answer) => [answer.key, [answer.name, () => this.#answerWith(answer)]])),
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
        setTimeout(redraw, REACTION + 1);
        redraw();
      }),
    );
    image.addEventListener("error", () => {
      picture.isGone = true;
      redraw();
    });
  }

  /** Call it after each drawing. The picture on screen comes first, and then those of the places that follow. */
  loadAhead(morePicturesOf = () => []) {
    if (this.#shownAt === Infinity) return;
    const urlsOf = (place, at) => [...picturesOf(place, at === 0 ? this.#width : 0), ...morePicturesOf(place)];
    loadAhead(
      this.#options
        .places()
        .slice(1, 1 + PLACES_AHEAD)
        .flatMap(urlsOf),
    );
  }

  #whenGone({ photo }) {
    const skip = () => {
      this.#skippedPhotos.add(photo);
      redraw();
    };
    return [
      h("p", `${photo} is out of reach, so its ${this.#options.noun} can't be answered.`),
      h(
        ".row.wrap",
        h("a", { href: address("project") }, "Find it again"),
        button("#skip-photo.small", "Skip them for now", skip),
      ),
    ];
  }

  /** It stays until it is closed, since the next answer's message would sweep it away. */
  noteRefusal({ message }) {
    this.#refusal = message;
  }

  refusalNote() {
    const dismiss = () => {
      this.#refusal = "";
      redraw();
    };
    const text = h("span.grow", this.#refusal);
    return this.#refusal && h("#refusal.problem.row", { role: "alert" }, text, button(".small", "Close", dismiss));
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
      placeViews(place, this.#width, (image) => this.#watch(place, image), this.#options.onClick),
      h(
        ".widths",
        { class: place.y > place.height / 2 && "above" }, // out of the way of the cross
        button("#closer.small.repeats", ["Closer ", kbd("↓")], () => this.#widen(-1), { disabled: !this.#width }),
        button("#wider.small.repeats", ["Wider ", kbd("↑")], () => this.#widen(1), {
          disabled: this.#width === WIDTHS.length - 1,
        }),
      ),
      h("p.keys-paused.caution", "Your keys go to the field that you are in. Press Esc, or click the picture."),
      isGone && h(".stage-note", this.#whenGone(place)),
    );
  }

  /** Tab passes over those that have a key, since there may be sixty. */
  buttons() {
    const disabled = !this.#place || Boolean(state.offline);
    const nameButton = (answer) =>
      button(
        "",
        [answer.key && kbd(keyLabel(answer.key)), swatch(answer.colour), h("span.name", answer.name)],
        () => this.#answerWith(answer),
        { key: answer.name, disabled, tabindex: answer.key ? -1 : null },
      );
    const otherButton = ([key, [label, action]]) =>
      button("", [kbd(keyLabel(key)), h("span.name", label)], action, { disabled });
    return h("#answers", Object.entries(this.#otherAnswers()).map(otherButton), this.names.last?.map(nameButton));
  }
}
