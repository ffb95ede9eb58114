<!-- An error for a visitor, who has no settings to change and no models to manage. -->
<script lang="ts">
  import type { ErrorCode, TabreelError } from "../../index";
  import { explainError } from "../shared/explain-error";

  /** `isSetup` marks a fault in the owner's attributes or host. */
  const { error, isSetup = false }: { error: TabreelError; isSetup?: boolean } = $props();

  const TELL_THE_OWNER = "Please tell this site's owner.";
  const TRY_LATER = "Try again later.";
  const VISITOR_ADVICE: Partial<Record<ErrorCode, string>> = {
    "model-not-found": TELL_THE_OWNER,
    "invalid-pack": TELL_THE_OWNER,
    "non-finite": "Try again, or in another browser.",
    "storage-full": "Free some space on this device, and try again.",
    unauthorized: "Reload the page, and try again.",
    "over-limit": TRY_LATER,
    "no-worker": TRY_LATER,
    unavailable: TRY_LATER,
  };

  const { text, advice, details } = $derived(explainError(error));
  const isOwners = $derived(isSetup && ["invalid-request", "model-not-found"].includes(error.code));
</script>

<div class="error" role="alert">
  <p>
    {#if isOwners}
      This video generator is not set up correctly. {TELL_THE_OWNER}
    {:else}
      {text}
      {isSetup ? "Reload the page to try again." : (VISITOR_ADVICE[error.code] ?? advice)}
    {/if}
  </p>
  <details>
    <summary>Details</summary>
    <code>{isOwners ? error.message : details}</code>
  </details>
</div>
