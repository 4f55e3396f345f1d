import './status.css';
import {
  Ban,
  CircleAlert,
  CircleCheck,
  CircleDashed,
  CircleHelp,
  CircleMinus,
  CircleX,
  LoaderCircle,
  type LucideIcon,
  TriangleAlert,
} from 'lucide-react';
import type { ReactNode } from 'react';
import type { CheckStatus, Status, StatusSource } from '../../model/status.js';

export type AnyStatus = Status | CheckStatus;
export type Tone = 'good' | 'bad' | 'warn' | 'busy' | 'idle';

/** Each outcome has a shape and a word as well as a colour. */
const LOOKS: Record<AnyStatus, { label: string; tone: Tone; icon: LucideIcon }> = {
  PENDING: { label: 'Pending', tone: 'idle', icon: CircleDashed },
  RUNNING: { label: 'Running', tone: 'busy', icon: LoaderCircle },
  SUCCESS: { label: 'Success', tone: 'good', icon: CircleCheck },
  FAILED: { label: 'Failed', tone: 'bad', icon: CircleX },
  SKIPPED: { label: 'Skipped', tone: 'idle', icon: CircleMinus },
  CANCELLED: { label: 'Cancelled', tone: 'warn', icon: Ban },
  LOST: { label: 'Lost', tone: 'bad', icon: CircleAlert },
  UNKNOWN: { label: 'Unknown', tone: 'idle', icon: CircleHelp },
  PASS: { label: 'Pass', tone: 'good', icon: CircleCheck },
  WARN: { label: 'Warn', tone: 'warn', icon: TriangleAlert },
  FAIL: { label: 'Fail', tone: 'bad', icon: CircleX },
};

export function statusLabel(status: AnyStatus): string {
  return LOOKS[status].label;
}

export function toneClass(status: AnyStatus | null): string {
  return `tone-${status ? LOOKS[status].tone : 'idle'}`;
}

export function StatusIcon({ status, size = 14 }: { status: AnyStatus; size?: number }): ReactNode {
  const { icon: Icon, label } = LOOKS[status];
  return (
    <Icon className={`status-icon ${toneClass(status)}`} size={size} strokeWidth={2.25} role="img" aria-label={label}>
      <title>{label}</title>
    </Icon>
  );
}

interface StatusProps {
  status: AnyStatus;
  source?: StatusSource;
  pill?: boolean;
}

export function StatusText({ status, source, pill }: StatusProps): ReactNode {
  const { icon: Icon, label } = LOOKS[status];
  return (
    <span className="status">
      <span className={`${toneClass(status)} ${pill ? 'pill' : ''}`}>
        <Icon className={`status-icon ${toneClass(status)}`} size={14} strokeWidth={2.25} />
        {label}
      </span>
      {isInferred(status, source) && <InferredMark />}
    </span>
  );
}

/** A run in progress has no verdict yet, so there is nothing to mark. */
export function isInferred(status: AnyStatus, source: StatusSource | undefined): boolean {
  return source === 'inferred' && status !== 'RUNNING';
}

export function InferredMark(): ReactNode {
  return (
    <span className="inferred" title="The sender did not report this outcome; runspan concluded it">
      inferred
    </span>
  );
}
