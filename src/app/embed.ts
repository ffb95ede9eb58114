import { mount } from "svelte";
import { Frame } from "../embed/frame.svelte";
import Widget from "../embed/Widget.svelte";
import "../ui/theme.css";

// The element puts its page's origin after the #. A page that lies about it only stops its own messages.
mount(Widget, {
  target: document.body,
  props: { frame: new Frame(decodeURIComponent(location.hash.slice(1)) || origin) },
});
