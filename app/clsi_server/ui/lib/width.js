import { useLayoutEffect, useRef, useState } from "./html.js";

/** A ref for an element, and that element's width, so that a plot is drawn in pixels and its text keeps its size. */
export function useWidth() {
  const ref = useRef();
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry.contentRect.width)));
    observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, width];
}
