// A bolt written from the protocol alone. It deals tuples to the tasks of `hands`, and says what it was told.
const fs = require("fs");

const send = (message) => process.stdout.write(JSON.stringify(message) + "\nend\n");
const waiting = [];
let handshake;
let text = "";

function hear(message) {
  if (!handshake) {
    handshake = message;
    fs.writeFileSync(`${message.pidDir}/${process.pid}`, "");
    fs.writeFileSync(`${process.env.NOTES}/handshake`, JSON.stringify(message));
    send({ pid: process.pid });
  } else if (Array.isArray(message)) {
    const input = waiting.shift();
    const told = { tasks: message, comp: input.comp, stream: input.stream, task: input.task };
    send({ command: "emit", stream: "told", tuple: [told], anchors: [input.id], need_task_ids: false });
    send({ command: "ack", id: input.id });
  } else if (message.stream === "__heartbeat") {
    send({ command: "sync" });
  } else {
    const all = Object.entries(handshake.context["task->component"]);
    const hands = all.filter(([, component]) => component === "hands").map(([task]) => Number(task));
    const task = hands[message.tuple[0] % hands.length];
    send({ command: "emit", stream: "dealt", task, tuple: [task], anchors: [message.id] });
    send({ command: "emit", tuple: message.tuple, anchors: [message.id] });
    waiting.push(message);
  }
}

process.stdin.setEncoding("utf8").on("data", (more) => {
  const frames = (text + more).split("\nend\n");
  text = frames.pop();
  frames.forEach((frame) => hear(JSON.parse(frame)));
});
