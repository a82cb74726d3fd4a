// The peer in ../visual_breakages.py: Playwright's toHaveScreenshot, at its defaults.
import { readFileSync } from "node:fs";
import { expect, test } from "@playwright/test";

const BACKGROUND = /shipping|inbox|presence|stats|collect|rum|sentry/;

test.use({ launchOptions: { executablePath: process.env.CHROMIUM }, actionTimeout: 5000 });

for (const { app, name, url, steps } of JSON.parse(readFileSync(process.env.RUNS, "utf8"))) {
  test(`${app}/${name}`, async ({ page }) => {
    const pending = new Set();
    page.on("request", (request) => BACKGROUND.test(request.url()) || pending.add(request));
    page.on("requestfinished", (request) => pending.delete(request));
    page.on("requestfailed", (request) => pending.delete(request));
    async function screenshot(number) {
      // The waits that a careful user adds. Without them it fails on both unchanged apps.
      await page.waitForTimeout(700);
      await expect.poll(() => pending.size, { intervals: [100] }).toBe(0);
      await expect(page).toHaveScreenshot(`${app}-${number}.png`);
    }
    await page.goto(url);
    await screenshot(0);
    for (const [index, step] of steps.entries()) {
      const target = page.locator(step.click ?? step.into ?? step.within);
      if (step.click) await target.click();
      if (step.select) await target.selectOption(step.select);
      if (step.type) await target.pressSequentially(step.type);
      if (step.scroll) await target.evaluate((element, top) => element.scrollTo({ top }), step.scroll);
      if (step.pixels) await screenshot(index + 1);
    }
  });
}
