import { execFileSync } from 'node:child_process';

// Worker threads and spawned commands run the built files.
export default function setup() {
  execFileSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' });
}
