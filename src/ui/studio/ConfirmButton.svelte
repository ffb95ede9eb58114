<!-- A button that asks before it acts. -->
<script lang="ts">
  import ConfirmDialog from "./ConfirmDialog.svelte";

  interface Props {
    label: string;
    question: string;
    /** What would follow. */
    detail?: string;
    /** The words on the button that goes ahead. */
    answer?: string;
    onconfirm: () => unknown;
  }

  const {
    label,
    question,
    detail = "This cannot be undone.",
    answer = `${label} for good`,
    onconfirm,
  }: Props = $props();
  let isAsking = $state(false);

  function close(isConfirmed: boolean): void {
    isAsking = false;
    if (isConfirmed) onconfirm();
  }
</script>

<button type="button" class="small" aria-haspopup="dialog" onclick={() => (isAsking = true)}>{label}</button>
{#if isAsking}<ConfirmDialog {question} {answer} onclose={close}><p>{detail}</p></ConfirmDialog>{/if}
