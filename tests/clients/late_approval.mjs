// The user is asked about a call, writes on, and then approves it. Another page then reconnects.

import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, isToolUIPart } from "ai";
import { address, replay, run } from "./harness.mjs";

await run(async ({ responses, followed }, result) => {
  const fetch = replay(responses);
  const chat = new Chat({ id: "chat", transport: new DefaultChatTransport({ api: address, fetch }) });
  await chat.sendMessage({ text: "Pay." });
  await chat.sendMessage({ text: "How much is it?" });
  const loaded = structuredClone(chat.messages);
  for (const part of chat.messages[1].parts.filter(isToolUIPart)) {
    if (!part.approval) continue;
    const approved = part.type !== "tool-delete";
    await chat.addToolApprovalResponse({ id: part.approval.id, approved, reason: "I say so." });
  }
  await chat.sendMessage();
  result.posted = fetch.posted[2];
  result.messages = chat.messages;
  if (chat.error) throw chat.error;
  if (!followed) return;

  const reconnect = async () => new Response(followed);
  const transport = new DefaultChatTransport({ api: address, fetch: reconnect });
  const onToolCall = () => void (result.ranAgain = true);
  const other = new Chat({ id: "chat", transport, messages: loaded, onToolCall });
  await other.resumeStream();
  result.followed = other.messages;
  if (other.error) throw other.error;
});
