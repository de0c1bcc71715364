// Publishes one probe of a cluster, then prints its Ready condition now and at every change.
//
//   npm install && node follow.js shop-12
import { decode, encode } from "@msgpack/msgpack";
import { DeliverPolicy, jetstream } from "@nats-io/jetstream";
import { connect } from "@nats-io/transport-node";

const cluster = process.argv[2] ?? "shop-12";
const token = cluster.replaceAll(".", "="); // a name as subjects spell it

const nc = await connect({ servers: process.env.FLEETSTREAM_NATS ?? "nats://127.0.0.1:4222" });
const js = jetstream(nc);

const ack = await js.publish(`fleet.main.in.${token}.probe`, encode({ status: "True", version: "v1.34.3" }));
console.log(`stored as entry ${ack.seq}`);

// A health event is whole, so the latest one is all the past that we need.
const consumer = await js.consumers.get("FLEET_STATUS_main", {
  filter_subjects: [`fleet.main.status.cluster.${token}.health`],
  deliver_policy: DeliverPolicy.LastPerSubject,
});

for await (const msg of await consumer.consume()) {
  const event = msg.headers.get("ce-datacontenttype") === "application/json" ? msg.json() : decode(msg.data);
  const ready = event.conditions?.find((c) => c.type === "Ready");
  const state = event.deleted ? "removed" : `Ready=${ready.status} ${ready.reason}`;
  console.log(new Date(event.time).toISOString(), event.cluster, state);
}
