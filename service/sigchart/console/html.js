// Markup as tagged templates. Whatever is interpolated becomes text, never markup.

import htm from "htm";
import { h } from "preact";

export const html = htm.bind(h);
