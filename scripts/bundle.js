// Joins the compiled modules into a few files, since loading them one by one is a third of the time to the first call.
// Packages stay outside, and what is loaded on first use still is.
import { readFileSync, rmSync } from 'node:fs';
import { relative, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const outdir = at('dist/bundle');

/** A module finds workers and pages from where it was compiled to. */
const keepModuleUrls = {
  name: 'keep-module-urls',
  setup(bundler) {
    bundler.onLoad({ filter: /\.js$/, namespace: 'file' }, ({ path }) => {
      const url = `new URL(${JSON.stringify(relative(outdir, path).replaceAll(sep, '/'))}, import.meta.url)`;
      return { contents: readFileSync(path, 'utf8').replaceAll('import.meta.url', url) };
    });
  },
};

/** Node loads these in little more than half the time as CommonJS. They share zod, so all must go the same way. */
const requirePackages = {
  name: 'require-packages',
  setup(bundler) {
    bundler.onResolve({ filter: /^(zod|xstate|rxjs|@modelcontextprotocol)(\/|$)/ }, ({ path, namespace, kind }) =>
      // An import() of the stand-in would have no named exports.
      namespace === 'required' || kind === 'dynamic-import'
        ? { path, external: true }
        : { path, namespace: 'required' },
    );
    bundler.onLoad({ filter: /./, namespace: 'required' }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

rmSync(outdir, { recursive: true, force: true });
await build({
  entryPoints: { index: at('dist/src/index.js'), signalbox: at('dist/src/cli/main.js') },
  outdir,
  bundle: true,
  splitting: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  packages: 'external',
  plugins: [keepModuleUrls, requirePackages],
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
  logLevel: 'warning',
});
