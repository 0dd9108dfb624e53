// Prints graphile-worker's events a second: node graphile.cjs URL EVENTS PAYLOAD (add | work-off SLOTS BATCH)
const { Logger, makeWorkerUtils, run } = require("graphile-worker");
const { setTimeout: sleep } = require("node:timers/promises");

const [connectionString, count, payload, job, slots, batch] = process.argv.slice(2);
const events = Number(count);
const logger = new Logger(() => () => {});

async function main() {
  const utils = await makeWorkerUtils({ connectionString, logger });
  await utils.migrate();
  const sql = (text) => utils.withPgClient((client) => client.query(text));
  const adding = performance.now();
  await utils.addJobs(Array.from({ length: events }, () => ({ identifier: "bench", payload })));
  if (job === "add") return performance.now() - adding;
  await sql("ANALYZE");

  let done = 0;
  const worker = { localQueue: { size: Number(batch) }, completeJobBatchDelay: 0, failJobBatchDelay: 0 };
  const start = performance.now();
  await run({
    connectionString,
    logger,
    concurrency: Number(slots),
    taskList: { bench: () => void done++ },
    preset: { worker },
  });
  while (done < events) await sleep(2);
  while ((await sql("SELECT FROM graphile_worker._private_jobs LIMIT 1")).rowCount) await sleep(2);
  return performance.now() - start;
}

main().then((milliseconds) => {
  console.log((events / milliseconds) * 1000);
  process.exit(0);
});
