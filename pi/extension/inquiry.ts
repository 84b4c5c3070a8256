/**
 * Answers what the board wants to know of the user's Pi in one directory: its theme, skills and templates.
 *
 * It runs in a throwaway Pi with an empty agent folder, so no login is renewed and no extension of the user's
 * starts. Pi's own loader is then pointed at the real folders. See pi/inquiry.py for the other end.
 */
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import {
  DefaultResourceLoader,
  getPackageDir,
  SettingsManager,
  type Theme,
} from "@earendil-works/pi-coding-agent";

type Rgb = { r: number; g: number; b: number };

interface Question {
  cwd: string;
  agentDir: string;
  trusted: boolean;
  terminal: { foreground?: Rgb; background?: Rgb };
}

/** The part of Pi's theme module that is used here. The package's index does not export it. */
interface ThemeModule {
  setTerminalColors(colors: Question["terminal"]): void;
  getTerminalTheme(): "light" | "dark";
  resolveThemeSetting(setting: string | undefined, appearance: string): string | undefined;
  getThemeByName(name: string): Theme | undefined;
}

export default async function inquiry(): Promise<void> {
  const question: Question = JSON.parse(readFileSync("question.json", "utf8"));
  const { cwd, agentDir } = question;
  process.env.PI_CODING_AGENT_DIR = agentDir;
  const settingsManager = SettingsManager.create(cwd, agentDir, { projectTrusted: question.trusted });
  const loader = new DefaultResourceLoader({
    cwd,
    agentDir,
    settingsManager,
    noExtensions: true,
    noContextFiles: true,
  });
  await loader.reload();
  const commands = Object.fromEntries([
    ...loader.getPrompts().prompts.map((prompt) => [prompt.name, prompt.description]),
    ...loader.getSkills().skills.map((skill) => [`skill:${skill.name}`, skill.description]),
  ]);
  // A Pi that is one compiled file has no theme module to import. Its skills are still worth having.
  const colours = await themeColours(question, settingsManager, loader.getThemes().themes).catch(() => ({}));
  writeFileSync("answer.json", JSON.stringify({ commands, ...colours }));
  process.exit(0);
}

/** Returns the colours of the theme that Pi would choose in the board's terminal, and those for its boxes. */
async function themeColours(question: Question, settings: SettingsManager, usersOwn: Theme[]) {
  const path = join(getPackageDir(), "dist", "modes", "interactive", "theme", "theme.js");
  const themes: ThemeModule = await import(pathToFileURL(path).href);
  themes.setTerminalColors(question.terminal);
  const appearance = themes.getTerminalTheme();
  const name = themes.resolveThemeSetting(settings.getThemeSetting(), appearance) ?? "system";
  const custom = name === "system" ? undefined : usersOwn.find((each) => each.name === name);
  const theme = custom ?? themes.getThemeByName(name) ?? themes.getThemeByName("system");
  // The system theme has no tints for a terminal of unknown colour. A built-in one's boxes read on any.
  const lacksTints = theme?.name === "system" && !question.terminal.background;
  return {
    plain: sequences(theme),
    boxed: sequences(lacksTints ? themes.getThemeByName(appearance) : theme),
  };
}

/** Returns the escape sequence with which Pi draws each of a theme's colours. */
function sequences(theme: Theme | undefined): Record<string, string> {
  if (!theme) return {};
  const sequence = (token: string) =>
    token.endsWith("Bg")
      ? theme.getBgAnsi(token as Parameters<Theme["getBgAnsi"]>[0])
      : theme.getFgAnsi(token as Parameters<Theme["getFgAnsi"]>[0]);
  return Object.fromEntries(Object.keys(theme.colors).map((token) => [token, sequence(token)]));
}
