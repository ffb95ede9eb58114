<!-- No browser says how much memory its GPU has, so the user does. Each budget leaves some for the screen. -->
<script lang="ts">
  import Select from "../shared/Select.svelte";

  let { value = $bindable() }: { value: number | undefined } = $props();

  const BUDGETS: [gigabytes: number, device: string][] = [
    [2, "a phone or an old laptop"],
    [3, "a card with 4 GB"],
    [4, "most laptops"],
    [6, "a card with 8 GB"],
    [8, "a card with 10 GB, or a Mac with 16"],
    [10, "a card with 12 GB"],
    [12, "a card with 16 GB, or a Mac with 24"],
    [16, "anything larger"],
  ];
  const options = BUDGETS.map(([gigabytes, device]) => [gigabytes, `Use ${gigabytes} GB: ${device}`] as const);
</script>

<Select label="GPU memory" {options} bind:value />
