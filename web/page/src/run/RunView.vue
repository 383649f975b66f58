<script setup lang="ts">
import { computed, onBeforeUnmount, provide, ref, watch } from "vue";
import { address, hashOf, replaceAddress } from "../address";
import { followers, status } from "../connection";
import TabStrip from "../TabStrip.vue";
import BreakpointPane from "./BreakpointPane.vue";
import FlameChart from "./FlameChart.vue";
import OriginPane from "./OriginPane.vue";
import PrintedPane from "./PrintedPane.vue";
import SourcePane from "./SourcePane.vue";
import StackPane from "./StackPane.vue";
import StepBar from "./StepBar.vue";
import SuspectPane from "./SuspectPane.vue";
import TimelineBar from "./TimelineBar.vue";
import VariablePane from "./VariablePane.vue";
import { createViewer, VIEWER } from "./viewer";

// Browsers refuse an address that changes at every move of the pointer.
const ADDRESS_MILLISECONDS = 150;

const { recording, session } = defineProps<{ recording: string | null; session: string | null }>();
const viewer = createViewer(recording ? { recording } : { session });
const { shown, state } = viewer;
provide(VIEWER, viewer);

const chosen = ref("");
const panes = computed(() => [
  ...(shown.failure ? ["Suspects"] : []),
  ...(viewer.isLive ? ["Output"] : []),
  ...(shown.whole ? ["Flame chart"] : []),
  ...(viewer.isLive ? [] : ["Output"]),
  "Breakpoints",
]);
const pane = computed(() => (panes.value.includes(chosen.value) ? chosen.value : panes.value[0]!));

const asked = computed(() =>
  /^\d{1,15}$/.test(address.value.get("at") ?? "") ? Number(address.value.get("at")) : undefined,
);
let written: number | undefined;

watch(status, () => status.value === "open" && viewer.open(recording ? asked.value : undefined), { immediate: true });
watch(asked, (position) => position !== undefined && position !== written && recording && viewer.goto(position));
watch(
  () => state.value?.position,
  (position, _before, onOutdated) => {
    if (recording && position != null) {
      const write = () => replaceAddress(hashOf({ run: recording, at: String((written = position)) }));
      const timer = setTimeout(write, ADDRESS_MILLISECONDS);
      onOutdated(() => clearTimeout(timer));
    }
  },
);

if (viewer.isLive) {
  followers.add(viewer.follow);
  onBeforeUnmount(() => followers.delete(viewer.follow));
}
</script>

<template>
  <div v-if="!shown.title || (!state && !shown.isRunning)" class="empty">
    <template v-if="shown.error">
      <h1>This {{ session ? "session" : "recording" }} cannot be shown</h1>
      <p role="alert">{{ shown.error }}</p>
      <a href="#runs">See what there is</a>
    </template>
    <p v-else role="status">{{ recording?.startsWith("test-") ? "Recording the test…" : "Opening…" }}</p>
  </div>
  <main v-else class="column" :aria-busy="shown.queued > 0">
    <StepBar />
    <TimelineBar v-if="shown.whole" :whole="shown.whole" />
    <p v-if="shown.isClosed" class="notice bad" role="alert">The session has ended. This is how it last was.</p>
    <p v-if="shown.error" class="notice bad" role="alert">{{ shown.error }}</p>
    <p v-if="shown.note" class="notice">{{ shown.note }}</p>
    <p v-if="shown.warnings.length" class="notice">
      {{ shown.warnings.join(" ") }}<button @click="shown.warnings = []">Dismiss</button>
    </p>
    <div class="panes">
      <SourcePane class="source" />
      <div class="scroll frame" :class="{ stale: shown.isRunning }"><StackPane /><VariablePane /></div>
      <section class="column lower">
        <div class="bar tabs">
          <TabStrip :model-value="pane" :names="panes" label="Panes" @update:model-value="chosen = $event" />
        </div>
        <SuspectPane v-if="pane === 'Suspects' && shown.failure" :failure="shown.failure" />
        <FlameChart v-if="pane === 'Flame chart' && shown.whole" :whole="shown.whole" />
        <PrintedPane v-if="pane === 'Output'" />
        <BreakpointPane v-if="pane === 'Breakpoints'" />
      </section>
      <OriginPane class="origin" />
    </div>
  </main>
</template>

<style scoped>
.panes {
  display: grid;
  flex: 1;
  grid-template:
    "source frame" minmax(0, 4fr) "source origin" minmax(0, 2fr) "lower origin" minmax(0, 3fr) / minmax(0, 3fr)
    minmax(0, 2fr);
  min-height: 0;
  border-top: 1px solid var(--line);
}
.source {
  grid-area: source;
}
.frame {
  grid-area: frame;
  border-left: 1px solid var(--line);
}
.lower {
  grid-area: lower;
  border-top: 1px solid var(--line);
}
.origin {
  grid-area: origin;
  border: solid var(--line);
  border-width: 1px 0 0 1px;
}
.stale {
  opacity: 0.45;
}
</style>
