// A page that shows one live answer, and then a page that loads stored messages and writes on.

import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport, validateUIMessages } from "ai";
import { address, replay, run } from "./harness.mjs";

async function useChat({ live, stored, next }, result) {
  const fetch = replay([live, next]);
  const transport = new DefaultChatTransport({ api: address, fetch });
  const first = new Chat({ transport });
  await first.sendMessage({ id: "u1", role: "user", parts: [{ type: "text", text: "Hi" }] });
  result.live = first.messages;

  const second = new Chat({ transport, messages: await validateUIMessages({ messages: stored }) });
  await second.sendMessage({ text: "And then?" });
  if (second.error) throw second.error;
  result.posted = fetch.posted[1];
}

async function agUi({ live, stored, next }, result) {
  const fetch = replay([live, next]);
  const first = new HttpAgent({ url: address, fetch });
  first.addMessage({ id: "u1", role: "user", content: "Hi" });
  await first.runAgent();
  result.live = first.messages;

  const second = new HttpAgent({ url: address, fetch, initialMessages: stored });
  second.addMessage({ id: "u2", role: "user", content: "And then?" });
  await second.runAgent();
  result.posted = fetch.posted[1];
}

await run((input, result) => (input.format === "ag-ui" ? agUi : useChat)(input, result));
