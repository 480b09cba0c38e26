// Each module binds its own part of index.html when it is loaded.

import "./clicks.js";
import "./drafts.js";
// Before the module that opens the address's answer, which waits for the list.
import "./restoring.js";
import "./adding.js";
import "./asking.js";
import "./checking.js";
import "./claims.js";
import "./feedback.js";
import "./history.js";
import "./previous.js";
import "./reviewing.js";
import "./stored.js";
