// onnxruntime-web as a backend: the `hello` and `run` of docs/protocol.md.
//
//     npm install --ignore-scripts --prefix examples/onnxruntime-web
//     onnx-conformance run --backend "command:node examples/onnxruntime-web/backend.mjs"

process.env.ORT_DISABLE_TELEMETRY = "1";
const ort = await import("onnxruntime-web");
ort.env.wasm.numThreads = 1;
ort.env.logLevel = "fatal";

const MARKER = "@onnx-conformance ";
const LEVELS = ["all", "extended", "basic", "disabled"];
// The array that onnxruntime-web holds each type in. It has the same bytes as the protocol.
const ARRAYS = {
  bool: Uint8Array,
  int4: Uint8Array,
  int8: Int8Array,
  int16: Int16Array,
  int32: Int32Array,
  int64: BigInt64Array,
  uint4: Uint8Array,
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  uint64: BigUint64Array,
  float16: globalThis.Float16Array ?? Uint16Array,
  float32: Float32Array,
  float64: Float64Array,
};
const UNSUPPORTED =
  /ERROR_CODE: 9\b|not (currently |yet )?(support|implement|registered)|unsupported|only supports?|under development|No Op registered|not a registered/i;

/** Yields each message's header and payload. */
async function* messages(stream) {
  let buffer = Buffer.alloc(0);
  let header = null;
  for await (const chunk of stream) {
    buffer = Buffer.concat([buffer, chunk]);
    while (header ? buffer.length >= header.bytes : buffer.includes("\n")) {
      if (header) {
        yield [header, buffer.subarray(0, header.bytes)];
        [buffer, header] = [buffer.subarray(header.bytes), null];
      } else {
        const end = buffer.indexOf("\n");
        const line = buffer.toString("utf8", 0, end);
        buffer = buffer.subarray(end + 1);
        if (line.startsWith(MARKER)) header = JSON.parse(line.slice(MARKER.length));
      }
    }
  }
}

function send(header, chunks = []) {
  const payload = Buffer.concat(chunks);
  const line = `\n${MARKER}${JSON.stringify({ ...header, bytes: payload.length })}\n`;
  process.stdout.write(Buffer.concat([Buffer.from(line), payload]));
}

function decode({ type, shape, strings, bytes }, take) {
  if (type === "string") return new ort.Tensor(type, strings, shape);
  // The copy is aligned for its type, which a view of the payload need not be.
  return new ort.Tensor(type, new ARRAYS[type](new Uint8Array(take(bytes)).buffer), shape);
}

function encode({ type, dims: shape, data }, chunks) {
  if (type === "string") return { type, shape, strings: data };
  chunks.push(Buffer.from(data.buffer, data.byteOffset, data.byteLength));
  return { type, shape, bytes: data.byteLength };
}

let optimization;

function greet({ protocol, options }) {
  const { optimization: level = "all", ...others } = options;
  const refuse = (message) => send({ status: "error", message });
  if (protocol !== 1) return refuse(`this program speaks protocol 1, not ${protocol}`);
  if (Object.keys(others).length) return refuse("the only option is optimization");
  if (!LEVELS.includes(level)) return refuse(`optimization is one of ${LEVELS.join(", ")}`);
  optimization = level;
  const without_optimizer = { optimization: "disabled" };
  send({ status: "ok", protocol, version: ort.env.versions.web, without_optimizer });
}

async function run(request, payload) {
  let offset = 0;
  const take = (count) => payload.subarray(offset, (offset += count));
  let stage = "compile";
  let session;
  try {
    session = await ort.InferenceSession.create(take(request.model), {
      graphOptimizationLevel: optimization,
      logSeverityLevel: 4,
    });
    const declared = [...request.inputs, ...request.outputs];
    const other = declared.find(({ type }) => type !== "string" && !(type in ARRAYS));
    if (other) return send({ status: "not-run", message: `the API cannot carry ${other.type}` });

    stage = "run";
    const feeds = request.inputs.map(({ name, value }) => [name, decode(value, take)]);
    const results = await session.run(Object.fromEntries(feeds));
    const chunks = [];
    const outputs = request.outputs.map(({ name }) => encode(results[name], chunks));
    send({ status: "ok", outputs }, chunks);
  } catch (error) {
    // After a trap, WebAssembly's memory cannot be trusted. To exit is to report a crash.
    if (error instanceof WebAssembly.RuntimeError) throw error;
    const message = String(error?.message ?? error);
    send({ status: UNSUPPORTED.test(message) ? "unsupported" : "error", stage, message });
  } finally {
    await session?.release();
  }
}

for await (const [header, payload] of messages(process.stdin)) {
  if (header.request === "hello") greet(header);
  else if (header.request === "run") await run(header, payload);
  else send({ status: "not-run", message: `no such request: ${header.request}` });
}
