// What has been typed and not yet sent, so that Back or a new login does not lose it.
// It may hold a password, so it is in memory only, and never shown to another user.

let owner = '';

export const drafts = new Map();

export function handDraftsTo(user) {
  if (owner && owner !== user) drafts.clear();
  owner = user;
}
