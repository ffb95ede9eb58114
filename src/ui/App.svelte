<script lang="ts">
  import { createTabreel, toTabreelError, type ModelSummary, type Tabreel } from "../client";
  import RequestForm from "./RequestForm.svelte";
  import { Run } from "./run.svelte";
  import RunProgress from "./RunProgress.svelte";
  import Screen from "./Screen.svelte";

  async function connect(): Promise<{ reel: Tabreel; models: ModelSummary[] }> {
    const reel = await createTabreel({ models: "models/" });
    return { reel, models: await reel.models() };
  }

  let run = $state<Run>();
</script>

<header>
  <h1>Tabreel</h1>
  <p class="muted">Video from text, made in this tab. Your prompt and your clip never leave this device.</p>
</header>

{#await connect() then { reel, models }}
  <main>
    <RequestForm
      {reel}
      {models}
      busy={run?.status === "running"}
      onsubmit={(request) => (run = new Run(reel, request))}
      oncancel={() => run?.cancel()}
    />
    <section class="stack" aria-label="Result">
      <Screen {run} />
      {#if run}<RunProgress {run} />{/if}
    </section>
  </main>
{:catch error}
  <main><p class="error" role="alert">{toTabreelError(error).message}</p></main>
{/await}

<style>
  header,
  main {
    max-width: 68rem;
    margin-inline: auto;
    padding: 1.5rem 1.25rem 0;
  }

  h1 {
    margin: 0;
    font-size: 1.6rem;
    letter-spacing: -0.02em;
  }

  main {
    display: grid;
    gap: 2rem;
    padding-bottom: 2rem;
  }

  @media (min-width: 50rem) {
    main {
      grid-template-columns: minmax(0, 5fr) minmax(0, 6fr);
    }
  }
</style>
