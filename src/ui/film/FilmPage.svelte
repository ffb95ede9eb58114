<script lang="ts">
  import { untrack } from "svelte";
  import { quote } from "../../core/validate";
  import { formatBytes } from "../../index";
  import { sizeLike } from "../../pipeline/plan/source";
  import { parseSize } from "../../request/film/schema";
  import Slot from "../editor/Slot.svelte";
  import SourceFields from "../editor/SourceFields.svelte";
  import SourcePreview from "../editor/SourcePreview.svelte";
  import Choice from "../shared/Choice.svelte";
  import RunProgress from "../shared/RunProgress.svelte";
  import { MAX_STORED_BYTES } from "../studio/documents";
  import ModelFields from "../studio/ModelFields.svelte";
  import { offersFor } from "../studio/needs";
  import Offers from "../studio/Offers.svelte";
  import { startFrom } from "../studio/open-files";
  import { Planner } from "../studio/planner.svelte";
  import PlanSummary from "../studio/PlanSummary.svelte";
  import PromptBox from "../studio/PromptBox.svelte";
  import type { Studio } from "../studio/studio.svelte";
  import Workspace from "../studio/Workspace.svelte";
  import ExportDialog from "./ExportDialog.svelte";
  import { isTimed, type FilmEditor } from "./film-editor.svelte";
  import type { SavedShot } from "./film-store";
  import FilmBar from "./FilmBar.svelte";
  import FilmPlayer from "./FilmPlayer.svelte";
  import type { Films } from "./films.svelte";
  import FinishFields from "./FinishFields.svelte";
  import { Playhead } from "./playhead.svelte";
  import { bindShotForm } from "./shot-form.svelte";
  import ShotFields from "./ShotFields.svelte";
  import ShotStrip from "./ShotStrip.svelte";
  import Takes from "./Takes.svelte";

  const props: { studio: Studio; films: Films; editor: FilmEditor } = $props();
  const { studio, films, editor } = untrack(() => props);
  films.current = editor;
  const draft = films.newDraft();
  bindShotForm(studio, editor, draft);

  const { film, shots, selected: shot, selectedIndex: index } = $derived(editor);
  const { manifest, sources } = $derived(draft);
  const { catalogue } = $derived(studio.modelList);
  const hasForm = $derived(shot.saved.draft !== undefined);
  const continues = $derived(shot.transition === "continue");
  const size = $derived(manifest && sizeLike(parseSize(film.settings.size), manifest, false));
  const before = $derived(continues ? shots[index - 1] : undefined);
  const waitsForShot = $derived(before && !before.clip && !before.isPending && !films.isWanted(before.id));
  const missing = $derived(waitsForShot ? `It goes on from shot ${index}, so make that first.` : sources.missing);
  const planner = new Planner(studio, () => (hasForm && !missing ? editor.requestFor(index, draft) : undefined));
  /** An install here starts no clip, as a take has to be asked for by its shot. */
  const offers = $derived(
    hasForm ? offersFor(draft, catalogue, planner.lacksModel).map((offer) => ({ ...offer, request: undefined })) : [],
  );
  const isMakingTake = $derived(shots.some(({ takes }) => takes.some(({ id }) => id === studio.runner.runningId)));
  const run = $derived(isMakingTake ? studio.runner.run : undefined);

  const playhead = new Playhead(() => editor.timeline.seconds);
  let panel = $state<"This shot" | "Whole film">("This shot");
  let isExporting = $state(false);
  let wantedView = $state<"Film" | "Takes" | "Source">("Film");
  const views = $derived([
    "Film" as const,
    ...(shot.takes.length > 0 ? (["Takes"] as const) : []),
    ...(hasForm && sources.shown ? (["Source"] as const) : []),
  ]);
  const view = $derived(views.includes(wantedView) ? wantedView : "Film");
  $effect(() => void (view !== "Film" && (playhead.isPlaying = false)));

  // The stage shows a shot's source whenever the user changes that.
  let lastSource: { id: string; parts: unknown[] } | undefined;
  $effect(() => {
    const parts = [sources.shown, sources.task, ...Object.values<unknown>({ ...sources.fields })];
    if (lastSource?.id === shot.id && parts.some((part, at) => part !== lastSource?.parts[at])) wantedView = "Source";
    lastSource = { id: shot.id, parts };
  });

  function select(index: number): void {
    editor.select(index);
    const { start, fade } = editor.timeline.shots[index];
    playhead.time = start + fade;
    panel = "This shot";
    if (!editor.selected.clip && editor.selected.takes.length === 0) wantedView = "Source";
  }

  function show(time: number): void {
    wantedView = "Film";
    playhead.time = time;
  }

  function add(makeShots: () => SavedShot[] | Promise<SavedShot[]>, at = shots.length): Promise<void> {
    return studio.attempt(async () => {
      editor.addShots(await makeShots(), at);
      select(editor.selectedIndex);
    });
  }

  function addShot(): Promise<void> {
    const like = film.shots.findLast(({ draft }) => draft);
    return add(async () => [await films.blankShot(like?.draft, like?.seconds)]);
  }

  async function addClips(files: File[]): Promise<void> {
    await add(() => films.clipShots(files.map((file) => ({ file, title: file.name }))));
    const large = files.find(({ size }) => size > MAX_STORED_BYTES);
    if (!large) return;
    const text = `${quote(large.name)} is over ${formatBytes(MAX_STORED_BYTES)}, so add it again after a reload.`;
    studio.message ??= { text, failed: false };
  }

  /** Dropped clips become shots and a sound the music. Pictures are what the selected shot starts from. */
  export async function take(files: File[]): Promise<void> {
    const music = files.find(({ type }) => type.startsWith("audio/"));
    const pictures = hasForm && !continues ? files.filter(({ type }) => type.startsWith("image/")) : [];
    const clips = files.filter((file) => file !== music && !pictures.includes(file));
    if (pictures.length > 0) startFrom(draft, pictures);
    if (music) editor.changeSettings({ music });
    if (clips.length > 0) await addClips(clips);
    if (music) panel = "Whole film";
  }

  function generate(): void {
    films.make(editor, [shot.id]);
    wantedView = "Takes";
    scrollTo({ top: 0 });
  }
</script>

<FilmBar {films} {editor} onexport={() => ([isExporting, playhead.isPlaying] = [true, false])} />
<Workspace {studio}>
  {#snippet switcher()}
    {#if views.length > 1}
      <Choice label="Show" hidesLabel options={views} value={view} onchoose={(chosen) => (wantedView = chosen)} />
    {/if}
  {/snippet}

  {#snippet stage()}
    {#if view === "Source"}
      <SourcePreview {sources} {manifest} {size} hasUndo={false} />
    {:else if view === "Takes"}
      <Takes {studio} {editor} />
    {:else}
      <FilmPlayer {shots} settings={film.settings} {playhead} />
    {/if}
    {#if run?.status === "running"}<RunProgress {run} hasPages isBrief />{/if}
    <ShotStrip {films} {editor} onselect={select} onadd={addShot} onaddclips={addClips} />
  {/snippet}

  {#snippet prompt()}
    {#if hasForm}
      <PromptBox
        {studio}
        {draft}
        isBlocked={!!(missing ?? planner.refusal)}
        isPrimary={!shot.clip || shot.isStale}
        onsubmit={generate}
      />
    {/if}
  {/snippet}

  {#snippet summary()}
    {#if !hasForm}
      <p>Shot {index + 1} is an existing clip, which is used as it is.</p>
    {:else if missing}
      <p>{missing}</p>
    {:else if before && !before.clip}
      <p>It can start once shot {index} is made.</p>
    {:else}
      <PlanSummary {planner} isLive={false} />
    {/if}
  {/snippet}

  {#snippet controls()}
    <div class="stack">
      <Choice
        label="Controls of"
        hidesLabel
        options={["This shot", "Whole film"]}
        value={panel}
        onchoose={(chosen) => (panel = chosen)}
      />
      {#if panel === "Whole film"}
        <FinishFields settings={film.settings} onchange={(change) => editor.changeSettings(change)} />
        <Slot
          label="Shared references"
          takes="pictures"
          files={film.references}
          onfiles={(references) => editor.change({ references })}
        />
        <p class="muted">Pictures of a person, a product or a place, for every shot whose model takes references.</p>
      {:else}
        {#key shot.id}
          <ShotFields
            {editor}
            isTimed={isTimed(draft)}
            onshow={show}
            onduplicate={() => add(() => [{ ...shot.saved, id: crypto.randomUUID() }], index + 1)}
          />
        {/key}
      {/if}
    </div>
    {#if panel === "This shot" && hasForm}
      {#if !continues}<div class="stack"><SourceFields {sources} {manifest} /></div>{/if}
      <div class="stack">
        <ModelFields {studio} {draft} hasSize={false}><Offers {studio} {draft} {offers} /></ModelFields>
      </div>
    {/if}
  {/snippet}
</Workspace>

{#if isExporting}
  <ExportDialog
    {studio}
    {draft}
    title={editor.title}
    {shots}
    settings={film.settings}
    onchange={(change) => editor.changeSettings(change)}
    onclose={() => (isExporting = false)}
  />
{/if}
