// Hooks for work that takes time: loading what a view shows, and running what the user asks for.

import { useEffect, useRef, useState } from "./html.js";

// The loads that someone is waiting for.
const awaited = new Set();

/**
 * Runs `load(signal)` whenever `inputs` change, and drops any answer that comes too late. The last data stays
 * while the next loads. `again(data)` may give the milliseconds after which to load once more.
 */
export function useLoad(load, inputs, again) {
  const [round, setRound] = useState(0);
  const [state, setState] = useState({});
  const wanted = JSON.stringify([inputs, round]);

  useEffect(() => {
    const controller = new AbortController();
    const { signal } = controller;
    let timer;
    async function run() {
      const outcome = await load(signal).then(
        (data) => ({ data }),
        (error) => ({ error }),
      );
      if (signal.aborted) return;
      setState((before) => ({ data: before.data, ...outcome, wanted }));
      const pause = again?.(outcome.data);
      if (pause) timer = setTimeout(poll, pause);
    }
    // News of a write starts a view's load afresh, so under steady writes a slow one would otherwise never end.
    const poll = () => Promise.all(awaited).then(() => signal.aborted || run());
    const first = run().then(() => awaited.delete(first));
    awaited.add(first);
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [wanted]);

  const loading = state.wanted !== wanted;
  return { data: state.data, error: state.error, loading, reload: () => setRound((count) => count + 1) };
}

/** `run` calls `act`, one call at a time, and keeps its result or error. */
export function useAction(act) {
  const [state, setState] = useState({});
  const running = useRef(false);
  async function run(...values) {
    if (running.current) return;
    running.current = true;
    setState({ busy: true });
    setState(
      await act(...values).then(
        (result) => ({ result, done: true }),
        (error) => ({ error }),
      ),
    );
    running.current = false;
  }
  return { ...state, run };
}

/** A form's submit handler, which passes the form's values on. */
export const submitted = (handle) => (event) => {
  event.preventDefault();
  handle(new FormData(event.currentTarget));
};
