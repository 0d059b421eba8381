// Joins the compiled modules into a few files, since loading them one by one is most of the time to the first call.
// What is loaded on first use still is. Peers and most dependencies stay outside. A development dependency that the source imports
// is copied in, as far as it is used, which spares an install its command line, its other builds and their dependencies.
import { copyFileSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { basename, join, relative, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { noticesOf } from './notices.js';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));
const inputName = (path) => relative(at(''), path).replaceAll(sep, '/');
const outdir = at('dist/bundle');
const { dependencies, peerDependencies, exports } = JSON.parse(readFileSync(at('package.json'), 'utf8'));
const entryPoints = Object.fromEntries(
  Object.values(exports).flatMap(({ types, default: file }) =>
    types ? [[basename(file, '.js'), at(types.replace(/\.d\.ts$/, '.js'))]] : [],
  ),
);

/** A gateway's start loads these, and Node would read some 300 files for them. No object of theirs passes to or from a user. */
const COPIED_IN = ['zod', 'ajv', 'ajv-formats'];
/** What every runtime loads. */
const CORE = entryPoints.index;
/** The command line has no user's code to share these with. */
const COPIED_INTO_CLI = [...COPIED_IN, 'rxjs', 'xstate', 'lru-cache'];

const adaptOwnModules = {
  name: 'adapt-own-modules',
  setup(bundler) {
    bundler.onLoad({ filter: /\.js$/, namespace: 'file' }, ({ path }) => {
      if (!path.startsWith(at('dist/'))) return undefined;
      const url = `new URL(${JSON.stringify(relative(outdir, path).replaceAll(sep, '/'))}, import.meta.url)`;
      const contents = readFileSync(path, 'utf8')
        // esbuild follows only the global `require`, and drops unused parts only of a namespace that it sees imported.
        .replace('const require = createRequire(import.meta.url);', '')
        .replace("import { z } from 'zod';", "import * as z from 'zod';")
        .replace(/import \{([^}]+)\} from '(rxjs|prom-client)';/g, importByFile)
        // A module finds workers and pages from where it was compiled to.
        .replaceAll('import.meta.url', url);
      return { contents };
    });
  },
};

const RXJS_ENTRY = readFileSync(at('node_modules/rxjs/dist/esm/index.js'), 'utf8');
const IMPORT_FROM = {
  // The library has no copy, so that our observables are instances of the user's `Observable`.
  rxjs: (name, local) =>
    `import { ${name} as ${local} } from 'rxjs/${new RegExp(`\\b${name}\\b.* from './(.+)'`).exec(RXJS_ENTRY)[1]}';`,
  'prom-client': (name, local) => `import ${local} from 'prom-client/lib/${name.toLowerCase()}.js';`,
};

/** These packages' entries load hundreds of files that we do not use. */
function importByFile(_statement, names, from) {
  const imported = [...names.matchAll(/(\w+)(?: as (\w+))?/g)];
  return imported.map(([, name, local = name]) => IMPORT_FROM[from](name, local)).join(' ');
}

/** Node loads these in little more than half the time as CommonJS. */
const requirePackages = {
  name: 'require-packages',
  setup(bundler) {
    bundler.onResolve({ filter: /^(xstate|rxjs|@modelcontextprotocol)(\/|$)/ }, ({ path, namespace, kind }) =>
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

/**
 * esbuild makes a file for each set of entries that share a module, which would cut the core into a hundred. So a module
 * that is loaded on first use imports all of the core.
 */
const keepCoreWhole = {
  name: 'keep-core-whole',
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ path, resolveDir, kind }) =>
      kind === 'dynamic-import' ? { path: inputName(resolve(resolveDir, path)), namespace: 'lazy' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'lazy' }, ({ path }) => ({
      contents: `import ${JSON.stringify(CORE)}; export * from ${JSON.stringify(at(path))};`,
      resolveDir: at(''),
    }));
  },
};

const keepSiblings = {
  name: 'keep-siblings',
  setup(bundler) {
    bundler.onResolve({ filter: /^\.\// }, ({ path, resolveDir }) =>
      resolveDir === at('workers') ? { path, external: true } : undefined,
    );
  },
};

const allBut = (copied) =>
  Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !copied.includes(name));
const shared = {
  absWorkingDir: at(''),
  bundle: true,
  format: 'esm',
  platform: 'node',
  target: 'node20.19',
  mainFields: ['module', 'main'],
  external: allBut(COPIED_IN),
  metafile: true,
  logLevel: 'warning',
};

rmSync(outdir, { recursive: true, force: true });
const library = await build({
  ...shared,
  entryPoints,
  outdir,
  splitting: true,
  plugins: [adaptOwnModules, requirePackages, keepCoreWhole],
  banner: {
    js: "import { createRequire as requireFrom } from 'node:module'; const require = requireFrom(import.meta.url);",
  },
});

// Threads load the workers by their paths, so each stays a file of its own.
const workers = await build({
  ...shared,
  entryPoints: [at('workers/*.ts')],
  outdir: at('dist/workers'),
  plugins: [keepSiblings],
});

// A user's bundler must get as far as the check that explains why the package cannot be bundled. So the check comes before
// all else, and the optional peers are hidden, since a missing one would stop the bundler.
const CHECK = 'stay-external.js';
const isPeer = (path) => Object.hasOwn(peerDependencies, path);
const usersOfPeers = Object.entries(library.metafile.outputs)
  .filter(([, { imports }]) => imports.some(({ path, kind }) => kind === 'import-statement' && isPeer(path)))
  .map(([file]) => `./${basename(file)}`);
// A minifier sees through `String()`, and not through this.
const hide = (call, path) => (isPeer(path) || usersOfPeers.includes(path) ? `import(decodeURI("${path}"))` : call);
for (const name of readdirSync(outdir)) {
  const code = readFileSync(join(outdir, name), 'utf8').replace(/\bimport\("([^"]+)"\)/g, hide);
  const isEntry = Object.hasOwn(entryPoints, basename(name, '.js'));
  writeFileSync(join(outdir, name), isEntry ? `import "./${CHECK}";\n${code}` : code);
}
copyFileSync(at(`scripts/${CHECK}`), join(outdir, CHECK));

// The command line is one function in one file, since V8 can cache the code of a script and Node not that of a module.
const cli = await build({
  ...shared,
  entryPoints: { cli: at('dist/src/cli/main.js') },
  entryNames: '[name]-[hash]',
  outdir,
  format: 'cjs',
  external: allBut(COPIED_INTO_CLI),
  plugins: [adaptOwnModules],
  define: { 'import.meta.url': 'bundleUrl' },
  banner: { js: '(function (require, bundleUrl, importPackage) { "use strict"; const module = {};' },
  footer: { js: 'return module.exports; })' },
  // The whole source stays in memory. The functions keep their names, for stack traces.
  minifyWhitespace: true,
  lineLimit: 200,
  write: false,
});
const [{ path: cliPath, text: cliCode }] = cli.outputFiles;
// One character past ASCII would double the memory that the source takes.
const escaped = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
writeFileSync(cliPath, cliCode.replace(/\bimport\("/g, 'importPackage("').replace(/[\u0080-\uffff]/g, escaped));
await build({
  ...shared,
  entryPoints: { signalbox: at('dist/src/cli/launch.js') },
  outdir,
  define: { BUNDLE_NAME: JSON.stringify(basename(cliPath)) },
});

writeFileSync(at('dist/third-party-notices.txt'), noticesOf([library, workers, cli], at('')));
