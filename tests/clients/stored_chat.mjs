// Pages with the real `useChat` client, in front of real servers. Each line of stdin names a page
// and what its user does. Each line of stdout is what that page then shows.

import { createInterface } from "node:readline";
import { Chat } from "@ai-sdk/react";
import {
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
} from "ai";

class Page {
  async load(worker, id, cookie) {
    this.api = `${worker}/api/chat`;
    this.headers = { cookie };
    const history = await fetch(`${this.api}/${id}`, { headers: this.headers });
    this.chat = new Chat({
      id,
      messages: await history.json(),
      transport: new DefaultChatTransport({ api: this.api, headers: this.headers }),
      sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    });
  }

  // This is what `resume: true` does when the page mounts.
  resume() {
    this.begin(this.chat.resumeStream());
  }

  send(text, messageId) {
    this.begin(this.chat.sendMessage({ text, messageId }));
  }

  regenerate() {
    this.begin(this.chat.regenerate());
  }

  async decide(...approvals) {
    const calls = this.chat.messages.flatMap((message) => message.parts).filter(isToolUIPart);
    const waiting = calls.filter((call) => call.state === "approval-requested");
    for (const [index, approved] of approvals.entries()) {
      await this.chat.addToolApprovalResponse({ id: waiting[index].approval.id, approved });
    }
  }

  // The client posts a decision by itself only if that is about the last message.
  postDecision() {
    this.begin(this.chat.sendMessage());
  }

  async stop() {
    await fetch(`${this.api}/${this.chat.id}/stop`, { method: "POST", headers: this.headers });
  }

  async close() {
    await this.chat.stop();
  }

  look() {}

  requests = 0;

  begin(request) {
    this.requests += 1;
    request.finally(() => (this.requests -= 1));
  }

  shown() {
    const { messages, status, error } = this.chat;
    const isBusy = this.requests > 0 || status === "submitted" || status === "streaming";
    return { messages, isBusy, error: error?.message ?? null };
  }
}

const pages = {};
for await (const line of createInterface({ input: process.stdin })) {
  const [name, action, ...values] = JSON.parse(line);
  const page = (pages[name] ??= new Page());
  await page[action](...values);
  console.log(JSON.stringify(page.shown()));
}
process.exit();
