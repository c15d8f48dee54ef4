// Where the reader is put after a move: at the top of a new page, or where they were on one that they return to.

history.scrollRestoration = "manual";

/** The scroll, and the link that has the keyboard focus. */
export const currentPlace = () => ({
  top: scrollY,
  focus: document.activeElement?.matches("main a") && `main a[href="${CSS.escape(document.activeElement.search)}"]`,
});

let frame;

export const stay = () => cancelAnimationFrame(frame);

/** Waits until the view has loaded, since only then has the page its height. `focus` is a selector. */
export function arrive({ top = 0, focus } = {}) {
  stay();
  frame = requestAnimationFrame(() => {
    if (document.querySelector(".waiting, .loaded[aria-busy=true]")) return arrive({ top, focus });
    if (focus) document.querySelector(focus)?.focus({ preventScroll: true });
    scrollTo(0, top);
  });
}

// Someone who has begun to use the page must not be moved.
for (const type of ["wheel", "touchmove", "input"]) addEventListener(type, stay, { passive: true });
