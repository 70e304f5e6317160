import { HttpAgent } from "@ag-ui/client";
import { address, replay, run } from "./harness.mjs";

await run(async (responses, result) => {
  const fetch = replay(responses);
  const agent = new HttpAgent({ url: address, fetch });
  result.data = [];
  const subscriber = {
    onCustomEvent: ({ event }) => void result.data.push([event.name, event.value]),
    onRunErrorEvent: ({ event }) => void (result.error = event.message),
    onRunFinishedEvent: ({ outcome }) => void (result.reason = outcome === "success" ? "finished" : outcome),
  };

  agent.addMessage({ id: "first", role: "user", content: "Weather?" });
  await agent.runAgent({}, subscriber);
  const said = agent.messages.filter((message) => message.role === "assistant");
  const calls = said.flatMap((message) => message.toolCalls ?? []);
  result.text = said.map((message) => message.content ?? "").join("");
  result.calls = calls.map((call) => [call.id, call.function.name, call.function.arguments]);

  const answered = new Set(agent.messages.map((message) => message.toolCallId));
  const waiting = result.error ? [] : calls.filter((call) => !answered.has(call.id));
  for (const { id } of waiting) {
    agent.addMessage({ id: `for-${id}`, role: "tool", toolCallId: id, content: "Snow." });
  }
  if (!waiting.length) agent.addMessage({ id: "second", role: "user", content: "And then?" });
  await agent.runAgent();
  result.history = fetch.posted[1].messages;
  result.messages = agent.messages;
});
