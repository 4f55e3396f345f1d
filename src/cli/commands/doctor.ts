import type { Command } from 'commander';
import { createClient, type ReportOptions, reportCommand } from '../client.js';
import { renderDoctor } from '../print/doctor.js';
import { output } from '../print/output.js';

export function register(program: Command): void {
  reportCommand(program, 'doctor', 'say what has arrived, what went wrong, and what to try next').action(doctor);
}

async function doctor(options: ReportOptions): Promise<void> {
  output(options, await createClient(options).get('/doctor'), renderDoctor);
}
