<script setup lang="ts">
import { nextTick, ref, useTemplateRef } from "vue";
import type { SourceFile } from "../protocol";
import TabStrip from "../TabStrip.vue";
import { draft } from "./draft";

const { file } = defineProps<{ file: SourceFile; most: number }>();
const emit = defineEmits<{ choose: [name: string] }>();

const naming = ref<"new" | "rename">();
const name = ref("");
const field = useTemplateRef("field");

async function startNaming(what: "new" | "rename"): Promise<void> {
  naming.value = what;
  name.value = what === "new" ? "" : file.name;
  await nextTick();
  field.value?.focus();
}

function finishNaming(): void {
  const isTaken = draft.files.some((each) => each.name === name.value && (naming.value === "new" || each !== file));
  if (isTaken) {
    field.value?.setCustomValidity("Another file has this name.");
    field.value?.reportValidity();
    return;
  }
  if (naming.value === "new") {
    draft.files.push({ name: name.value, text: "" });
  } else {
    draft.files[draft.files.indexOf(file)]!.name = name.value;
  }
  draft.isEdited = true;
  naming.value = undefined;
  emit("choose", name.value);
}

function remove(): void {
  if (!file.text.trim() || confirm(`Delete ${file.name}?`)) {
    draft.files = draft.files.filter((each) => each !== file);
  }
}
</script>

<template>
  <div class="bar tabs">
    <TabStrip
      :names="draft.files.map((each) => each.name)"
      :model-value="file.name"
      label="Files"
      @update:model-value="emit('choose', $event)"
    />
    <span class="spacer" />
    <form v-if="naming" @submit.prevent="finishNaming" @keydown.esc="naming = undefined">
      <input
        ref="field"
        v-model.trim="name"
        aria-label="File name"
        placeholder="helper.py, then Enter"
        required
        pattern="([\p{L}\p{N}_][\p{L}\p{N}_\-]*/)*[\p{L}\p{N}_][\p{L}\p{N}_.\-]*"
        title="Letters, digits, _, - and ., as in shop/prices.py"
        @input="field?.setCustomValidity('')"
        @blur="naming = undefined"
      />
    </form>
    <template v-else>
      <button class="quiet" :disabled="draft.files.length >= most" @click="startNaming('new')">New file</button>
      <button class="quiet" @click="startNaming('rename')">Rename</button>
      <button v-if="file !== draft.files[0]" class="quiet" @click="remove">Delete</button>
    </template>
  </div>
</template>

<style scoped>
input {
  padding-block: 2px;
}
</style>
