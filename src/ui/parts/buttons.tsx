import { Check, Copy, type LucideIcon } from 'lucide-react';
import { type ReactNode, useState } from 'react';

interface IconButtonProps {
  icon: LucideIcon;
  label: string;
  onClick(): void;
}

export function IconButton({ icon: Icon, label, onClick }: IconButtonProps): ReactNode {
  return (
    <button type="button" className="icon-button" aria-label={label} title={label} onClick={onClick}>
      <Icon size={15} />
    </button>
  );
}

export function CopyButton({ text, what }: { text: string; what: string }): ReactNode {
  const [copied, setCopied] = useState(false);
  // Browsers offer the clipboard only over HTTPS and on loopback.
  if (!isSecureContext) return null;
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text);
    setCopied(true);
    setTimeout(() => setCopied(false), 1500);
  };
  return <IconButton icon={copied ? Check : Copy} label={copied ? 'Copied' : `Copy ${what}`} onClick={copy} />;
}
