// A surveyor's card, made for a phone. It outlasts the round, so that its last word can be read.

import { html } from "../../html.js";
import { useAction } from "../../loading.js";
import { ActionButton, Card } from "../../parts/controls.js";
import { mayLeave } from "../../session.js";
import { explain } from "../../wording.js";
import { Profile } from "./profile.js";
import { Task } from "./task.js";

export function Surveyor({ site, walk, round }) {
  const action = useAction();
  const { task, last, news } = walk;
  const isOpen = round.finished_at === null;
  if (!walk.profile) {
    return isOpen && html`<${Profile} onStart=${(profile) => walk.start(round.number, profile)} />`;
  }
  function button(title, step, more) {
    const work = () => step().catch((error) => walk.tell("bad", explain(error)));
    return html`<${ActionButton} action=${action} work=${work} ...${more}>${title}<//>`;
  }
  // A round that an administrator has cut short stays finished.
  const undo =
    last &&
    !round.tasks.dropped &&
    button(`Undo task ${last.order}`, walk.undo, {
      class: "small",
      ask: last.state === "done" && `Undo task ${last.order}, and take back its labels?`,
    });
  const wentWell = news?.tone === "good";
  const lateUndo = !wentWell && undo;
  const next = round.tasks.open
    ? button("Take a task", walk.take, { class: "primary large" })
    : html`<p>No task is free: other surveyors hold the ones that are left.</p>`;
  const idleTitle = isOpen ? "You have no task" : "The round is over";
  const stop = () => mayLeave() && walk.stop();
  const claim = task && `${task.id} ${task.claim_expires_at}`;

  return html`<${Card}
    title=${task ? `Go to task ${task.order}` : idleTitle}
    actions=${html`<button type="button" class="small" onClick=${stop}>${isOpen ? "Stop" : "Close"}</button>`}
    class="task"
  >
    ${
      news &&
      html`<p class="notice ${news.tone}" role=${wentWell ? "status" : "alert"}>
        <span>${news.text}</span>${wentWell && undo}
      </p>`
    }
    ${
      task
        ? html`<${Task} key=${claim} site=${site} walk=${walk}>${lateUndo}<//>`
        : html`${isOpen && next}${lateUndo}`
    }
  <//>`;
}
