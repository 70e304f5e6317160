import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, getToolName, isToolUIPart } from "ai";
import { address, replay, run } from "./harness.mjs";

await run(async (responses, result) => {
  const fetch = replay(responses);
  const transport = new DefaultChatTransport({ api: address, fetch });
  const onFinish = ({ finishReason }) => (result.reason ??= finishReason ?? "none");
  result.data = [];
  const chat = new Chat({ transport, onFinish, onData: (part) => result.data.push({ ...part }) });

  await chat.sendMessage({ text: "Weather?" });
  result.error = chat.error?.message ?? null;
  const parts = chat.messages.slice(1).flatMap((message) => message.parts);
  const calls = parts.filter((part) => isToolUIPart(part) && part.state !== "input-streaming");
  result.text = parts.map((part) => (part.type === "text" ? part.text : "")).join("");
  result.calls = calls.map((call) => [call.toolCallId, getToolName(call), JSON.stringify(call.input)]);

  const waiting = result.error ? [] : calls.filter((call) => call.state === "input-available");
  for (const call of waiting) {
    await chat.addToolOutput({ tool: getToolName(call), toolCallId: call.toolCallId, output: "Snow." });
  }
  // The user approves every call but one to "delete".
  const asked = calls.filter((call) => call.state === "approval-requested");
  for (const call of asked) {
    const approved = getToolName(call) !== "delete";
    await chat.addToolApprovalResponse({ id: call.approval.id, approved });
  }
  await chat.sendMessage(waiting.length || asked.length ? undefined : { text: "And then?" });
  result.posted = fetch.posted[1];
  result.history = fetch.posted[1].messages;
  result.messages = chat.messages;
  result.lastError = chat.error?.message ?? null;
});
