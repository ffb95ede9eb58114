import type { LucideIcon } from "@lucide/svelte";
import ArrowRightFromLine from "@lucide/svelte/icons/arrow-right-from-line";
import Clapperboard from "@lucide/svelte/icons/clapperboard";
import Dices from "@lucide/svelte/icons/dices";
import Download from "@lucide/svelte/icons/download";
import Paintbrush from "@lucide/svelte/icons/paintbrush";
import RotateCcw from "@lucide/svelte/icons/rotate-ccw";
import Share from "@lucide/svelte/icons/share";
import Trash from "@lucide/svelte/icons/trash-2";
import type { SavedClip } from "../studio/gallery-store";

const ACTIONS = {
  remake: { label: "Remake", hint: "Put its settings and seed in the form", icon: RotateCcw },
  vary: { label: "Vary", hint: "Make it again with a new seed", icon: Dices },
  extend: { label: "Extend", hint: "Go on from its last frames", icon: ArrowRightFromLine },
  edit: { label: "Use as input", hint: "Change all or part of it", icon: Paintbrush },
  addToFilm: { label: "Add to film", hint: "Make it a film's next shot", icon: Clapperboard },
  export: { label: "Export…", hint: "Save it in another size or format", icon: Share },
  download: { label: "Download", hint: "Save its MP4", icon: Download },
  delete: { label: "Delete", hint: "Take it out of the gallery", icon: Trash },
};

type Handler = (clip: SavedClip) => unknown;

export interface ClipAction {
  label: string;
  hint: string;
  icon: LucideIcon;
  run: Handler;
}

/** What can be done with one clip. */
export function clipActions(handlers: Record<keyof typeof ACTIONS, Handler>): ClipAction[] {
  return Object.entries(ACTIONS).map(([name, action]) => ({ ...action, run: handlers[name as keyof typeof ACTIONS] }));
}
