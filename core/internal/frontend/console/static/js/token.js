// Keeps the token for as long as the tab is open.
const key = "tidemark.token";

export const storedToken = () => sessionStorage.getItem(key);
export const storeToken = (token) => sessionStorage.setItem(key, token);
export const forgetToken = () => sessionStorage.removeItem(key);
