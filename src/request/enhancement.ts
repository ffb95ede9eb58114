/** What any language model is asked, to turn a few words into the kind of description that Wan was trained on. */
import { refuse } from "./refuse";

export interface Idea {
  idea: string;
  seed: number;
}

export interface Message {
  role: "system" | "user" | "assistant";
  content: string;
}

export const MAX_NEW_TOKENS = 110;
/** In characters. A longer prompt is detailed already. */
const MAX_IDEA_CHARS = 600;

const INSTRUCTION =
  "You write captions for short video clips. Expand the idea into one paragraph of three sentences in the present tense. " +
  "Keep its subject and action. Describe how the subject looks and moves, then the setting and the light, then the camera.";

/** A small model follows examples far better than rules. */
const EXAMPLES = [
  [
    "a heron fishing",
    "A heron fishing in a shallow marsh, its grey feathers ruffled by the breeze, slowly lowers its neck and strikes at the water. Mist drifts between the reeds behind it in pale morning light. The camera holds a low, steady close-up with a soft background.",
  ],
  [
    "woman on a tram",
    "Woman on a tram, wearing a green wool coat, leans against the window and smiles faintly as the street slides past. Warm ceiling lights reflect in the rain-streaked glass at dusk. A handheld medium shot sways gently with the carriage.",
  ],
  [
    "windmills",
    "Windmills with white blades turn steadily along the ridge of a grassy hill, their long shadows sweeping over the ground. Small clouds race across a deep blue afternoon sky. An aerial camera glides forward in a wide shot.",
  ],
];

export function checkIdea({ idea: given, seed }: Idea): Idea {
  const idea = given.replace(/\s+/g, " ").trim();
  if (idea !== "" && idea.length <= MAX_IDEA_CHARS) return { idea, seed };
  refuse(`a prompt to enhance must have from 1 to ${MAX_IDEA_CHARS} characters; got ${idea.length}.`);
}

export function conversationFor(idea: string): Message[] {
  const turns = EXAMPLES.flatMap(([user, assistant]): Message[] => [
    { role: "user", content: user },
    { role: "assistant", content: assistant },
  ]);
  return [{ role: "system", content: INSTRUCTION }, ...turns, { role: "user", content: idea }];
}

/** One paragraph, without a last sentence that was cut off. */
export function finishedText(text: string): string {
  const paragraph = text.replace(/\s+/g, " ").trim();
  return /^.{80,}[.!?。]["”)]?/.exec(paragraph)?.[0] ?? paragraph;
}
