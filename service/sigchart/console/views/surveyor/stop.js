// One stop at a task, from "I am here" until it is saved or called off.

import { useLayoutEffect, useState } from "preact/hooks";
import { sentence } from "../../format.js";
import { refresh } from "../../loading.js";
import { useLeaveGuard } from "../../session.js";
import { explain } from "../../wording.js";

/**
 * `phase` is "walking", "arriving", "standing", "saving", or "unsaved": stood out, and to be saved
 * again from anywhere. `lost` is why the task is no longer the surveyor's, if it is not.
 */
export function useStop(walk, lost) {
  const [{ phase, visit, refused }, setStop] = useState({ phase: "walking" });

  function fail(error, next) {
    // Without a refusal from the service, only the reply may have been lost.
    const refused = error.status < 500;
    const verdict = next === "unsaved" && !refused ? "Not saved yet." : "Nothing was saved.";
    walk.tell("bad", `${verdict} ${explain(error)}`);
    setStop({ phase: next, visit, refused });
  }

  async function arrive([x, y]) {
    const { device, stand_s: record_s } = walk.profile;
    walk.tell();
    setStop({ phase: "arriving" });
    await walk.act(walk.task, "arrive", { device, record_s, position: [x, y] }).then(
      (stop) => setStop({ phase: "standing", visit: { x, y, stop } }),
      (error) => fail(error, "walking"),
    );
  }

  async function save() {
    walk.tell();
    setStop({ phase: "saving", visit });
    await walk.end("complete", visit).catch((error) => fail(error, "unsaved"));
    refresh();
  }

  function cancel(why) {
    walk.tell("warn", `Nothing was saved: ${why}.`);
    setStop({ phase: "walking" });
  }

  useLeaveGuard(["site", "view"], () => phase === "saving" || phase === "unsaved");

  // A request that is under way, or that may have got through, has the last word.
  const settled = phase === "walking" || phase === "standing" || (phase === "unsaved" && refused);
  useLayoutEffect(() => {
    if (!lost || !settled) return;
    const begun = phase !== "walking" || refused;
    walk.lose(begun ? `Nothing was saved: ${lost}.` : `${sentence(lost)}.`);
  }, [lost, settled]);

  return { phase, seconds: visit?.stop.stand_s, arrive, save, cancel };
}
