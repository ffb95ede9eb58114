<script lang="ts" generics="Value extends string | number | undefined">
  interface Props {
    label: string;
    /** Each value, and its name. */
    options: readonly (readonly [Value, string])[];
    value: Value;
    title?: string;
  }

  let { label, options, value = $bindable(), title }: Props = $props();
  const id = $props.id();
</script>

<div class="field">
  <label for={id}>{label}</label>
  <select {id} {title} bind:value>
    {#each options as [option, name] (`${option} ${name}`)}<option value={option}>{name}</option>{/each}
  </select>
</div>
