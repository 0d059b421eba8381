// Answers what a server asks, follows one of its resources, and completes a prompt's argument.
// Run it in the clone: node examples/server-requests.js
import { createRuntime, loadConfig } from 'mcp-signalbox';

// Stand-ins for your own user interface and your own model.
const showLink = async () => false;
const showForm = async () => ({ name: 'Night shift' });
const askModel = async () => 'All clear.';

const { config } = await loadConfig({ file: 'runtime.config.json' });
const runtime = createRuntime(config, {
  async elicit({ params, signal }) {
    if (params.mode === 'url') return { action: (await showLink(params.url, signal)) ? 'accept' : 'decline' };
    return { action: 'accept', content: await showForm(params.message, params.requestedSchema, signal) };
  },
  async sample({ params, signal }) {
    const text = await askModel(params.messages, params.maxTokens, signal);
    return { role: 'assistant', model: 'my-model', content: { type: 'text', text } };
  },
});

await show('trigger-elicitation-request');
await show('trigger-sampling-request', { prompt: 'Is the line clear?' });

const outcome = await runtime.complete('everything', {
  ref: { type: 'ref/prompt', name: 'completable-prompt' },
  argument: { name: 'department', value: 'Eng' },
});
if (outcome.ok) console.log(outcome.result.completion.values);

const uri = 'demo://resource/static/document/architecture.md';
const subscription = runtime.watchResource('everything', uri).subscribe(async () => {
  const { ok, result, error } = await runtime.readResource('everything', uri);
  console.log(ok ? `Changed: ${result.contents[0].uri}` : error.message);
  subscription.unsubscribe();
});
subscription.add(() => runtime.close());
await show('toggle-subscriber-updates');

async function show(tool, args) {
  const { ok, result, error } = await runtime.call(`mcp__everything__${tool}`, args);
  console.log(ok ? result.content.map(({ text }) => text).join('\n') : error.message);
}
