// Where the user is in a view, kept with the browser's history entry so that Back and reload return there.

export const place = () => history.state ?? {};

export const keepPlace = (changes) => history.replaceState({ ...place(), ...changes }, "");

const keepScroll = () => keepPlace({ scroll: scrollY });
let timer;

history.scrollRestoration = "manual";
addEventListener("click", keepScroll, true);
addEventListener("scroll", () => {
  clearTimeout(timer);
  timer = setTimeout(keepScroll, 200); // browsers limit how often the history may be written
});
// After Back the entry changes before the view does, and must not be given the old view's place.
addEventListener("popstate", () => clearTimeout(timer));

/** Scrolls to where the user was. The view has yet to load, so it is first made tall enough. */
export function returnToPlace(view) {
  const { scroll = 0 } = place();
  view.style.minHeight = "";
  if (scroll > 0) view.style.minHeight = `${scroll + innerHeight - view.offsetTop}px`;
  scrollTo(0, scroll);
}
