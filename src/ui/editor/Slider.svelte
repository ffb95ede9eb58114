<script lang="ts">
  interface Props {
    label: string;
    value: number;
    min?: number;
    max?: number;
    step?: number;
  }

  let { label, value = $bindable(), min = 0, max = 1, step = 0.01 }: Props = $props();
  const id = $props.id();
</script>

<div class="field">
  <span><label for={id}>{label}</label> <span class="muted">{Number(value.toFixed(2))}</span></span>
  <input {id} type="range" {min} {max} {step} bind:value />
</div>

<style>
  .field {
    gap: 0;
  }

  .muted {
    font-variant-numeric: tabular-nums;
  }
</style>
