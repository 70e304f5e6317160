// `useChat` or AG-UI's client on one response, with all that its page shows on the way.

import { HttpAgent } from "@ag-ui/client";
import { Chat } from "@ai-sdk/react";
import { DefaultChatTransport } from "ai";
import { address, replay, run } from "./harness.mjs";

async function useChat(fetch, result) {
  const chat = new Chat({ transport: new DefaultChatTransport({ api: address, fetch }) });
  chat["~registerMessagesCallback"](() => result.shown.push(structuredClone(chat.messages[1]?.parts ?? [])));
  await chat.sendMessage({ text: "Write a script." });
  result.error = chat.error?.message ?? null;
  result.messages = chat.messages;
}

async function agUi(fetch, result) {
  const agent = new HttpAgent({ url: address, fetch });
  await agent.runAgent(
    {},
    {
      onToolCallArgsEvent: ({ toolCallBuffer }) => void result.shown.push({ input: toolCallBuffer }),
      onStateChanged: ({ state }) => void result.shown.push({ state: structuredClone(state) }),
      onRunErrorEvent: ({ event }) => void (result.error = event.message),
    },
  );
  result.messages = agent.messages;
  result.state = agent.state;
}

await run(async ({ format, response }, result) => {
  result.shown = [];
  await (format === "vercel-ui" ? useChat : agUi)(replay([response]), result);
});
