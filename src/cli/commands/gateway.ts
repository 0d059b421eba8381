import { type Command, InvalidArgumentError, Option } from 'commander';
import type { GatewayOptions } from '../../gateway/options.js';
import { addCommand, type Flags } from '../flags.js';

export interface Address {
  host: string;
  port: number;
}

export interface ServeFlags extends Flags, Omit<GatewayOptions, 'token' | 'adminToken' | 'metricsToken'> {
  http?: Address;
}

export function addGatewayCommands(program: Command): void {
  addCommand(program, 'serve', 'serve all servers to MCP clients as one, on stdio or over HTTP')
    .option('--http <host:port>', 'listen here, in place of stdio; a port alone is on 127.0.0.1', parseAddress)
    .option('--no-auth', 'open /mcp without a token, on loopback only')
    .addOption(new Option('--names <style>', 'server__tool, or mcp__server__tool').choices(['short', 'full']))
    .option('--defer', 'offer a search tool and a call tool in place of the definitions')
    .option('--cut-results', 'cut long results, and offer a tool that reads the rest')
    .option('--stateless', 'serve older HTTP clients without sessions')
    .option('--watch', 'reload when a config file changes')
    .action(async (flags: ServeFlags) => {
      await (await import('../serve.js')).serve(flags);
    });
}

function parseAddress(text: string): Address {
  const [, bracketed, plain, port] = /^(?:(?:\[([\da-f:.]+)\]|([\w.-]*)):)?(\d{1,5})$/i.exec(text) ?? [];
  if (port === undefined || Number(port) > 65_535) {
    throw new InvalidArgumentError('Expected HOST:PORT, such as 127.0.0.1:7411 or [::1]:7411.');
  }
  return { host: bracketed ?? (plain || '127.0.0.1'), port: Number(port) };
}
