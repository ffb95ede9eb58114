<script lang="ts">
  import type { Manifest } from "../../index";
  import { singleClick } from "../shared/clicks";

  interface Props {
    manifest: Manifest | undefined;
    onchoose: (example: string, all: string[]) => void;
  }

  const { manifest, onchoose }: Props = $props();

  const EXAMPLES = [
    "A fox trots through fresh snow at dawn, low angle, soft golden light",
    "Waves break against black cliffs, seen from the air in slow motion",
    "A paper boat drifts down a rainy street at night, neon reflections",
  ];
  const examples = $derived(manifest?.demo ? [manifest.demo.example, ...(manifest.demo.moreExamples ?? [])] : EXAMPLES);
</script>

<ul aria-label="Examples">
  {#each new Set(examples) as example (example)}
    <li>
      <button class="small" disabled={!manifest} onclick={singleClick(() => onchoose(example, examples))}>
        {example}
      </button>
    </li>
  {/each}
</ul>

<style>
  ul {
    display: flex;
    flex: none;
    gap: 0.35rem;
    margin: -4px;
    padding: 4px 2rem 4px 4px;
    overflow-x: auto;
    mask-image: linear-gradient(to left, transparent, black 2rem);
    scrollbar-width: none;
  }

  button {
    border-radius: 2rem;
    font-weight: 400;
    white-space: nowrap;
    color: var(--muted);
    background: none;
  }
</style>
