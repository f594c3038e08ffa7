import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { chromium } from "@playwright/test";
import which from "which";

const APT_INSTALL = "apt-get update && apt-get install --yes --no-install-recommends";

export default function installBrowsers(): void {
  const hasApt = process.getuid?.() === 0 && which.sync("apt-get", { nothrow: true }) !== null;
  const getAptCommands = (name: string) => (hasApt ? [`${APT_INSTALL} ${name}`] : []);

  const chromiumInstallers = [...getAptCommands("chromium"), "npx playwright install --no-shell chromium"];
  process.env.TASKHOOK_CHROMIUM ||= findOrInstallBrowser("Chromium", findChromium, chromiumInstallers);
  // The tests drive a stock Firefox over WebDriver BiDi, which Playwright's own Firefox build cannot replace.
  process.env.TASKHOOK_FIREFOX ||= findOrInstallBrowser("Firefox", findFirefox, getAptCommands("firefox-esr"));
}

function findChromium(): string | undefined {
  const downloaded = chromium.executablePath();
  return (
    findOnPath("chromium", "chromium-browser", "google-chrome") ?? (existsSync(downloaded) ? downloaded : undefined)
  );
}

function findFirefox(): string | undefined {
  return findOnPath("firefox-esr", "firefox");
}

function findOnPath(...names: string[]): string | undefined {
  return names.map((name) => which.sync(name, { nothrow: true })).find((path) => path !== null);
}

function findOrInstallBrowser(name: string, findExecutable: () => string | undefined, installers: string[]): string {
  for (const command of installers) {
    if (findExecutable()) break;
    console.log(`Installing ${name}: ${command}`);
    spawnSync(command, { shell: true, stdio: "inherit", env: { ...process.env, DEBIAN_FRONTEND: "noninteractive" } });
  }
  const path = findExecutable();
  if (path) return path;
  throw new Error(
    `${name} could not be installed. Install it, and put it on PATH or in TASKHOOK_${name.toUpperCase()}.`,
  );
}
