import { type Command, Option } from 'commander';
import { CONFIG_VARIABLE, type Flags, SERVER_OPTIONS } from '../app/options.js';
import { collect } from './arguments.js';

/** Adds `--config`, and the flags of all the server's settings or of those with the given keys. */
export function addServerFlags(command: Command, keys?: readonly string[]): Command {
  command.option('--config <file>', `a YAML file (default: runspan.yaml, if present) [${CONFIG_VARIABLE}]`);
  for (const { flag, variable, key, description, list } of SERVER_OPTIONS) {
    if (!flag || (keys && !keys.includes(key))) continue;
    const option = new Option(flag, `${description} [${variable}]`);
    command.addOption(list ? option.argParser(collect) : option);
  }
  return command;
}

/** What `loadConfig` takes. */
export function givenFlags(command: Command): Flags {
  const given = command.options.filter((option) => command.getOptionValueSource(option.attributeName()) === 'cli');
  return Object.fromEntries(
    given.map((option) => [option.long, option.negate || command.getOptionValue(option.attributeName())]),
  );
}
