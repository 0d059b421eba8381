// Bundles the dashboard into one HTML file, so that it needs one route and works under any path.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const read = (path) => readFileSync(at(path), 'utf8');

/** The licences of these ask for their text in every copy. */
const BUNDLED = ['preact', 'diff', 'eventsource-parser'];

const { outputFiles } = await build({
  entryPoints: [at('src/dashboard/page/main.tsx')],
  outdir: 'page',
  bundle: true,
  minify: true,
  write: false,
  target: 'es2023',
  logLevel: 'warning',
});
const output = (extension) => outputFiles.find(({ path }) => path.endsWith(extension)).text;
const notices = BUNDLED.map((name) => `${name}\n\n${read(`node_modules/${name}/LICENSE`)}`).join('\n');

const html = read('src/dashboard/page/index.html')
  .replace('<!-- style -->', () => `<style>${output('.css')}</style>`)
  .replace('<!-- script -->', () => `<script>${output('.js')}</script>\n<!--\nThis page includes:\n\n${notices}-->`);
mkdirSync(at('dist/src/dashboard'), { recursive: true });
writeFileSync(at('dist/src/dashboard/index.html'), html);
