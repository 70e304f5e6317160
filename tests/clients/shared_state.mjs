// AG-UI's client, and each state that it shows.

import { HttpAgent } from "@ag-ui/client";

import { address, replay, run } from "./harness.mjs";

await run(async (response, result) => {
  result.states = [];
  const agent = new HttpAgent({ url: address, fetch: replay([response]) });
  await agent.runAgent(
    {},
    {
      onStateChanged: ({ state }) => void result.states.push(structuredClone(state)),
      onCustomEvent: ({ event }) => void (result.custom = [event.name, event.value]),
      onRunErrorEvent: ({ event }) => void (result.error = event.message),
      onRunFinishedEvent: ({ event }) => void (result.finished = event),
    },
  );
});
