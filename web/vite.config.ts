import { gzipSync } from "node:zlib";
import react from "@vitejs/plugin-react";
import { defineConfig, type Plugin, type Rolldown } from "vite";

const FIRST_LOAD_BUDGET_BYTES = 150_000;

export default defineConfig({
  plugins: [react(), createGzipBudgetPlugin()],
  build: { modulePreload: false, reportCompressedSize: false },
  // The API may be mounted under any path prefix, so it replaces `__ROOT__` when it serves the page.
  experimental: {
    renderBuiltUrl: (file, { hostType }) => (hostType === "html" ? `__ROOT__${file}` : { relative: true }),
  },
});

const gzipContent = (content: string | Uint8Array) => gzipSync(content, { level: 9 });

/** Emits a `.gz` copy of each asset, and fails the build if the initial scripts exceed `FIRST_LOAD_BUDGET_BYTES`. */
function createGzipBudgetPlugin(): Plugin {
  return {
    name: "gzip-within-budget",
    enforce: "post",
    generateBundle: {
      order: "post",
      handler(_, bundle) {
        const assets = Object.values(bundle).filter((file) => file.fileName.startsWith("assets/"));
        for (const file of assets) {
          const source = gzipContent(file.type === "chunk" ? file.code : file.source);
          this.emitFile({ type: "asset", fileName: `${file.fileName}.gz`, source });
        }
        const bytes = measureFirstLoadBytes(assets.filter((file) => file.type === "chunk"));
        const report = `The first load has ${bytes} bytes of gzipped script; the budget is ${FIRST_LOAD_BUDGET_BYTES}.`;
        if (bytes > FIRST_LOAD_BUDGET_BYTES) this.error(report);
        else this.info(report);
      },
    },
  };
}

/** Returns the gzipped size of the entry chunk, its transitive static imports and the largest language chunk. */
function measureFirstLoadBytes(chunks: Rolldown.OutputChunk[]): number {
  const initialChunks = new Set(chunks.filter((chunk) => chunk.isEntry));
  for (const { imports } of initialChunks) {
    chunks.filter((chunk) => imports.includes(chunk.fileName)).forEach((chunk) => initialChunks.add(chunk));
  }
  const languages = chunks.filter((chunk) => /i18n\/\w+\.json$/.test(chunk.facadeModuleId ?? ""));
  const getGzippedSize = (chunk: Rolldown.OutputChunk) => gzipContent(chunk.code).length;
  return [...initialChunks].reduce(
    (sum, chunk) => sum + getGzippedSize(chunk),
    Math.max(0, ...languages.map(getGzippedSize)),
  );
}
