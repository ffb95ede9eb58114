import { untrack } from "svelte";
import { mapSeries } from "../../core/async";
import { logError, logged } from "../../core/debug-log";
import { quote } from "../../core/validate";
import { shotError } from "../../request/film/schema";
import { refuse } from "../../request/refuse";
import { askToPersist } from "../shared/persist";
import { Draft, type SavedDraft } from "../studio/draft.svelte";
import type { Studio } from "../studio/studio.svelte";
import { lengthOf, measure } from "./clip-lengths";
import { DEFAULT_SETTINGS } from "./export-settings";
import { FilmEditor, isTimed } from "./film-editor.svelte";
import { deleteFilm, FILM_FORMAT, loadFilm, loadFilms, openFilmChannel, saveFilm } from "./film-store";
import type { SavedFilm, SavedShot } from "./film-store";
import { MIN_SHOT_SECONDS, newShot, type Lookups } from "./shots";

const PICTURE_SECONDS = 3;

/** The films, which all tabs share, and the making of their takes. */
export class Films {
  /** The newest first. */
  all = $state.raw<FilmEditor[]>([]);
  /** The one that was last open in this tab. */
  current = $state.raw<FilmEditor>();
  /** Shots to make, in order. One that goes on from another waits here until that is made. */
  private wanted = $state.raw<{ editor: FilmEditor; id: string }[]>([]);
  private isQueueing = $state(false);
  private readonly tabs = openFilmChannel();
  private readonly lookups: Lookups = $derived.by(() => ({
    clips: new Map(this.studio.library.clips.map((clip) => [clip.id, clip])),
    jobs: new Map(this.studio.queue.jobs.map((job) => [job.id, job])),
    lengthOf,
  }));

  /** `form` is the Create page's, whose model a new film starts with and whose preferences every shot has. */
  private constructor(
    private readonly studio: Studio,
    private readonly form: Draft,
  ) {
    this.tabs.addEventListener("message", ({ data }) => {
      this.refresh(data as string).catch(logged("A film was not read"));
    });
    $effect.root(() => {
      $effect(() => this.queueNext());
    });
  }

  static async open(studio: Studio, form: Draft): Promise<Films> {
    const films = new Films(studio, form);
    for (const film of (await loadFilms().catch(logged("The films were not read"))) ?? []) films.list(film);
    return films;
  }

  /** An empty form for a shot. */
  newDraft(): Draft {
    const draft = new Draft((model) => this.studio.reel.manifest(model));
    draft.preferences = this.form.preferences;
    return draft;
  }

  /** A shot with nothing in it but the model and LoRAs of another. */
  async blankShot(like: SavedDraft = this.form.saved, seconds?: number): Promise<SavedShot> {
    const draft = this.newDraft();
    await draft.choose(like.model);
    return newShot({ draft: { ...draft.saved, chosen: like.chosen, loras: like.loras } }, seconds);
  }

  /** Every file is checked before any is added. */
  clipShots(clips: readonly { file: Blob; title: string }[]): Promise<SavedShot[]> {
    return mapSeries(clips, async ({ file, title }) => {
      const seconds = await measure(file);
      const length = seconds === Infinity ? PICTURE_SECONDS : Math.max(MIN_SHOT_SECONDS, seconds);
      return newShot({ clip: file, clipTitle: title }, length);
    });
  }

  create(shot: SavedShot): FilmEditor {
    const id = crypto.randomUUID();
    const film: SavedFilm = {
      format: FILM_FORMAT,
      id,
      title: "",
      madeAt: Date.now(),
      settings: DEFAULT_SETTINGS,
      shots: [shot],
    };
    askToPersist();
    this.save(film);
    return this.list(film);
  }

  /** To the film that was last open, or else to a new one. */
  async addClips(clips: readonly { file: Blob; title: string }[]): Promise<FilmEditor> {
    const shots = await this.clipShots(clips);
    const editor = this.current ?? this.create(shots.splice(0, 1)[0]);
    if (shots.length > 0) editor.addShots(shots);
    return editor;
  }

  /** Its takes stay in the gallery. */
  async delete(editor: FilmEditor): Promise<void> {
    await deleteFilm(editor.film.id);
    this.tabs.postMessage(editor.film.id);
    this.unlist(editor.film.id);
    this.studio.offerUndo(`Deleted ${quote(editor.title)}.`, async () => {
      await saveFilm(editor.film);
      this.tabs.postMessage(editor.film.id);
      this.list(editor.film);
    });
  }

  /** The titles of the films that have a clip as a take. */
  usedBy(clipId: string): string[] {
    const uses = ({ film }: FilmEditor): boolean =>
      film.shots.some(({ takes }) => takes.some(({ id }) => id === clipId));
    return this.all.filter(uses).map(({ title }) => title);
  }

  isWanted(shotId: string): boolean {
    return this.wanted.some(({ id }) => id === shotId);
  }

  /** Makes a take of each. */
  make(editor: FilmEditor, shotIds: readonly string[]): void {
    this.wanted = [...this.wanted, ...shotIds.filter((id) => !this.isWanted(id)).map((id) => ({ editor, id }))];
  }

  private queueNext(): void {
    if (this.isQueueing) return;
    const next = this.wanted.find(({ editor: { shots }, id }) => {
      const index = shots.findIndex((shot) => shot.id === id);
      if (index < 1 || shots[index].transition !== "continue") return true;
      return !shots[index - 1].isPending && !this.isWanted(shots[index - 1].id);
    });
    if (!next) return;
    this.isQueueing = true;
    void untrack(() => this.queueTake(next.editor, next.id))
      .catch((error: unknown) => this.studio.showError(error))
      .finally(() => {
        this.wanted = this.wanted.filter((other) => other !== next);
        this.isQueueing = false;
      });
  }

  private async queueTake(editor: FilmEditor, id: string): Promise<void> {
    const indexNow = (): number => editor.shots.findIndex((shot) => shot.id === id);
    const saved = editor.film.shots.find((shot) => shot.id === id)?.draft;
    if (!saved) return;
    const draft = this.newDraft();
    try {
      await draft.open(saved);
      const index = indexNow();
      if (index < 0) return;
      if (draft.sources.missing) refuse(draft.sources.missing);
      const request = editor.requestFor(index, draft) ?? refuse("it goes on from a shot that is not made.");
      const follows = editor.shots[index].transition === "continue" ? editor.shots[index - 1].ending : undefined;
      const [takeId] = await this.studio.enqueue(request);
      editor.addTake(id, { id: takeId, isTimed: isTimed(draft), follows });
    } catch (error) {
      throw shotError(indexNow(), error);
    }
  }

  private save(film: SavedFilm): void {
    saveFilm(film).then(
      () => this.tabs.postMessage(film.id),
      (error: unknown) => {
        logError("A film was not stored", error);
        const text =
          "The browser could not store the last change to this film. Free some space before you close the tab.";
        this.studio.message = { text, failed: true };
      },
    );
  }

  private list(film: SavedFilm): FilmEditor {
    const editor = new FilmEditor(
      film,
      () => this.lookups,
      (changed) => this.save(changed),
    );
    this.all = [...this.all, editor].sort((a, b) => b.film.madeAt - a.film.madeAt);
    return editor;
  }

  private unlist(id: string): void {
    this.all = this.all.filter(({ film }) => film.id !== id);
    this.wanted = this.wanted.filter(({ editor }) => editor.film.id !== id);
    if (this.current?.film.id === id) this.current = undefined;
  }

  /** Another tab's changes are a step that this one can undo. */
  private async refresh(id: string): Promise<void> {
    const film = await loadFilm(id);
    const editor = this.all.find((other) => other.film.id === id);
    if (!film) this.unlist(id);
    else if (editor) editor.history.record(film, "another tab");
    else this.list(film);
  }
}
