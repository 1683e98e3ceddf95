// Asking for a key.

import { html } from "../html.js";
import { Failure, Field } from "../parts/controls.js";
import { signIn } from "../session.js";

export function SignIn({ error }) {
  function submit(event) {
    event.preventDefault();
    signIn(new FormData(event.target).get("key").trim());
  }
  return html`<main class="sign-in">
    <form class="card" onSubmit=${submit}>
      <h1 class="brand"><img src="console/icon.svg" alt="" />sigchart</h1>
      <p>Locate radio devices without line of sight.</p>
      <${Field}
        label="API key"
        name="key"
        type="password"
        pattern="[ -~]+"
        required
        autofocus
        autocomplete="off"
        hint=${html`Make one on the server with <code>sigchart keys create</code>. It is kept in
          this tab only.`}
      />
      <${Failure} error=${error} />
      <button class="primary">Sign in</button>
    </form>
  </main>`;
}
