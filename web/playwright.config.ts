import { defineConfig } from "@playwright/test";

export default defineConfig({
  testDir: "e2e",
  globalSetup: "./e2e/support/browser.ts",
  fullyParallel: true,
  workers: 2,
  forbidOnly: true,
  reporter: "list",
  // A delivery's last two retries each wait for the emulator's scheduler, which polls every 10 s.
  timeout: 150_000,
  expect: { timeout: 20_000 },
  use: {
    actionTimeout: 20_000,
    timezoneId: "Asia/Tokyo",
    screenshot: "only-on-failure",
  },
  // The global setup sets these two variables before the workers read this file.
  projects: [
    { name: "chromium", use: { launchOptions: { executablePath: process.env.TASKHOOK_CHROMIUM } } },
    // Playwright is pinned to 1.64: later releases send `emulation.setMediaFeaturesOverride`, which Firefox ESR 153
    // lacks.
    {
      name: "firefox",
      grep: /@firefox/,
      use: {
        browserName: "firefox",
        channel: "moz-firefox",
        launchOptions: { executablePath: process.env.TASKHOOK_FIREFOX },
      },
    },
  ],
});
