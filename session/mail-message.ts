import type { Letter } from "../domain.ts";
import { describeMail } from "../prompts/mail.ts";
import { MAIL_TYPE, type MailDetails } from "./receipts.ts";

export interface MailMessage {
  customType: string;
  content: string;
  display: boolean;
  details: MailDetails;
}

export const mailMessage = (mail: Letter[]): MailMessage => ({
  customType: MAIL_TYPE,
  content: describeMail(mail),
  display: true,
  details: { agentLetters: mail.map(({ id }) => id), mail },
});
