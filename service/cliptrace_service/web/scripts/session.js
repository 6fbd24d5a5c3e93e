// The API key and its role.

const STORAGE_KEY = "cliptrace.key";

export const session = {
  key: getStorages().reduce((key, storage) => key ?? storage.getItem(STORAGE_KEY), null),
  role: null,

  get isAdmin() {
    return this.role === "admin";
  },

  get authorization() {
    return `Bearer ${this.key}`;
  },

  /**
   * Save the key in local storage if `isPersistent`, and otherwise in the tab's session storage.
   */
  storeKey(isPersistent) {
    getStorages()[isPersistent ? 1 : 0]?.setItem(STORAGE_KEY, this.key);
  },

  /** Remove the key from memory and from both storages. */
  clearKey() {
    this.key = this.role = null;
    for (const storage of getStorages()) storage.removeItem(STORAGE_KEY);
  },
};

function getStorages() {
  try {
    return [sessionStorage, localStorage];
  } catch {
    return []; // The browser blocks storage, so the key lasts until a reload.
  }
}
